"""Images and their 2D boxes, from COCO JSON or a table."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from drivetrust._data import Row, as_text, locate_image, read_json, read_rows, scene_of
from drivetrust._errors import UserError
from drivetrust._imaging import ImageFile

_SCENES = (
    *("scene", "scene_id", "scene_name", "ride", "drive", "video", "video_name", "video_id"),
    *("sequence", "sequence_id", "seq_id"),
)
_ALIASES = {
    **dict.fromkeys(["image_path", "file_name", "filename", "image_name", "image_file"], "image"),
    **dict.fromkeys(["file", "path", "img", "image_id", "frame"], "image"),
    **dict.fromkeys(["category_name", "class_name", "label_name", "label", "class"], "category"),
    **dict.fromkeys(["name", "type", "category_id", "class_id"], "category"),
}
_CROWD_FLAGS = ("iscrowd", "is_crowd", "crowd", "ignore", "difficult")
_TRUTHS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y", "t"], True),
    **dict.fromkeys(["0", "0.0", "false", "no", "n", "f", ""], False),
}
# Without underscores. Corners come first: beside them, `width` is often the image's.
_LAYOUTS = {
    **dict.fromkeys(["x0 y0 x1 y1", "x1 y1 x2 y2", "xmin ymin xmax ymax"], "corners"),
    **dict.fromkeys(["left top right bottom", "xtl ytl xbr ybr"], "corners"),
    **{
        f"{point} {size}": layout
        for layout, points in {
            "centre": ("cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre"),
            "corner": ("left top", "xmin ymin", "x1 y1", "x y"),
        }.items()
        for point, size in product(points, ("w h", "width height"))
    },
}
_BOX_PREFIX = re.compile(r"^(?:bbox|box2d|box|bb)[_.]")
_BETWEEN_THOUSANDS = re.compile(r"(?<=\d)[ ',.](?=\d{3}[.,]\d)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9],\d{3}")
_LARGEST_SHARE = 1.5
"""A file with no larger coordinate gives shares of the image. A box may reach past the edge."""


class Box(NamedTuple):
    label: str
    """As the file spells it."""
    left: float
    top: float
    right: float
    bottom: float
    crowd: bool = False
    """Whether the file marks it as a crowd, or as one to ignore."""
    clear: bool = False
    """Whether it can settle a question; see `with_clear_boxes`."""


@dataclass(frozen=True)
class BoxedImage:
    """An image with every box that the file gives it."""

    image: ImageFile
    scene: str
    """Empty if it is not known."""
    boxes: tuple[Box, ...]
    size: tuple[float, float] | None = None
    """The width and height that the boxes refer to, which need not be the image file's."""


def read_boxes(path: Path, images: Path | None, scene_pattern: str = "") -> list[BoxedImage]:
    """The file's images in order of name, with their boxes as written. No image is opened."""
    documents = read_json(path) if path.suffix.lower() == ".json" else []
    folder = images or path.parent
    match documents:
        case [{"annotations": _} as coco]:
            found = _from_coco(path, coco, folder)
        case _:
            found = _from_table(path, folder)
    if not any(one.boxes for one in found):
        raise UserError(f"{path} holds no boxes; correct `boxes`.")
    return [
        replace(one, scene=_scene(one, scene_pattern), boxes=tuple(sorted(set(one.boxes))))
        for one in sorted(found, key=lambda one: one.image.name)
    ]


def in_pixels(found: Sequence[BoxedImage], path: Path) -> list[BoxedImage]:
    """The images with their `size`, and their boxes in pixels and cut at the edges."""
    are_shares = _are_shares(box for one in found for box in one.boxes)
    fitted, outside = [], []
    for one in found:
        width, height = one.size or _upright_size(one.image.path)
        across, down = (width, height) if are_shares else (1, 1)
        boxes = []
        for box in one.boxes:
            given = box.left * across, box.top * down, box.right * across, box.bottom * down
            cut = [min(max(x, 0), end) for x, end in zip(given, (width, height) * 2, strict=True)]
            if math.dist(given, cut) > 0.02 * height:
                outside.append(f"{one.image.name}, of {width:g} × {height:g} pixels")
            # Rounded, so that corners and sizes give the same side of a threshold.
            left, top, right, bottom = (round(x, 2) for x in cut)
            boxes.append(Box(box.label, left, top, right, bottom, box.crowd))
        fitted.append(replace(one, boxes=tuple(boxes), size=(width, height)))
    if len(outside) > (total := sum(len(one.boxes) for one in found)) / 3:
        raise UserError(
            f"{path}: {len(outside):,} of {total:,} boxes reach outside their image, first in "
            f"{outside[0]}; use the images at the size that was labelled, and check that corners "
            "are not given as width and height."
        )
    return fitted


def _from_coco(path: Path, coco: Mapping[str, Any], folder: Path) -> list[BoxedImage]:
    labels = _by_id(path, coco, "categories", "name")
    images = _by_id(path, coco, "images", "file_name")
    boxes: dict[str, list[Box]] = {key: [] for key in images}
    for row in _entries(path, coco, "annotations", "image_id", "category_id"):
        for key, known, part in (
            ("image_id", images, "images"),
            ("category_id", labels, "categories"),
        ):
            if row.text(key) not in known:
                raise _mistake(path, row, f"`{part}` has no id {row.text(key)!r:.40}; add it.")
        bbox = row.cells.get("bbox")
        if not (isinstance(bbox, list) and len(bbox) == 4):
            raise _mistake(path, row, "`bbox` is not [x, y, width, height]; correct it.")
        label = labels[row.text("category_id")].text("name")
        cells = dict(zip(("x", "y", "width", "height"), bbox, strict=True))
        boxes[row.text("image_id")].append(_box(path, row, label, cells, "corner"))
    # Ids start again in each file, so a video's name is the better scene.
    videos = _entries(path, coco, "videos") if coco.get("videos") else []
    video_names = {row.text("id"): row.text("name") for row in videos if row.text("id")}
    found: dict[str, BoxedImage] = {}
    for key, row in images.items():
        image = _image(row.text("file_name"), folder)
        if image.name in found:
            raise _mistake(path, row, f"{image.name} is listed twice; give each image one id.")
        sides = [_number(path, row, side, row.text(side) or 0) for side in ("width", "height")]
        size = (sides[0], sides[1]) if min(sides) > 0 else None
        scene = _named_scene(row, video_names.get(row.text("video_id"), ""))
        found[image.name] = BoxedImage(image, scene, tuple(boxes[key]), size)
    return list(found.values())


def _entries(path: Path, coco: Mapping[str, Any], part: str, *required: str) -> list[Row]:
    if not isinstance(coco.get(part), list):
        raise UserError(f"{path} has no list `{part}`, as COCO JSON does; add it, or give a table.")
    rows = [
        Row(number, entry if isinstance(entry, dict) else {}, f"`{part}`, entry")
        for number, entry in enumerate(coco[part], 1)
    ]
    for row, key in product(rows, required):
        if not row.text(key):
            raise _mistake(path, row, f"`{key}` is missing; add it.")
    return rows


def _by_id(path: Path, coco: Mapping[str, Any], part: str, key: str) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in _entries(path, coco, part, "id", key):
        if rows.setdefault(row.text("id"), row).cells != row.cells:
            raise _mistake(path, row, f"the id {row.text('id')!r:.40} is taken; give it its own.")
    return rows


def _from_table(path: Path, folder: Path) -> list[BoxedImage]:
    rows = read_rows(path, ("image", "category"), _ALIASES)
    columns, layout = _layout(path, rows)
    has_decimal_commas = any(
        "," in cell and not _THOUSANDS_OR_DECIMALS.fullmatch(cell)
        for row in rows
        for cell in (_BETWEEN_THOUSANDS.sub("", row.text(column)) for column in columns)
    )
    images = {name: _image(name, folder) for name in {row.text("image") for row in rows}}
    boxes: dict[ImageFile, list[Box]] = {image: [] for image in images.values()}
    scenes: dict[ImageFile, str] = {}
    for row in rows:
        image, label = images[row.text("image")], row.text("category")
        cells = {column: row.text(column) for column in columns}
        if not row.text("image") or (any(cells.values()) and not label):
            raise _mistake(path, row, "the image or category is blank; fill it in.")
        if (scene := _named_scene(row)) and scenes.setdefault(image, scene) != scene:
            raise _mistake(
                path, row, f"{image.name} is in the scene {scenes[image]!r:.40} above; give it one."
            )
        if label:  # A row with only an image says that nothing is in it.
            plain = {name: _plain(cell, has_decimal_commas) for name, cell in cells.items()}
            boxes[image].append(_box(path, row, label, plain, layout))
    if columns[0] == "x" and _are_shares(box for own in boxes.values() for box in own):
        raise UserError(
            f"{path}: as shares of the image, x and y may be a box's centre, as in YOLO, or its "
            "corner; rename them `cx` and `cy`, or `left` and `top`."
        )
    return [BoxedImage(image, scenes.get(image, ""), tuple(own)) for image, own in boxes.items()]


def _layout(path: Path, rows: Sequence[Row]) -> tuple[list[str], str]:
    """The four columns of a box, and whether they give `corners`, or a `corner` or `centre`."""
    present = dict.fromkeys(name for row in rows for name in row.cells)
    # `bbox_width` is the box's even where there is a `width`, so it comes last and wins.
    ordered = sorted(present, key=lambda name: bool(_BOX_PREFIX.match(name)))
    spellings = {_BOX_PREFIX.sub("", name).replace("_", ""): name for name in ordered}
    for names, layout in _LAYOUTS.items():
        if spellings.keys() >= set(names.split()):
            return [spellings[name] for name in names.split()], layout
    found = ", ".join(repr(name[:40]) for name in list(present)[:12])
    raise UserError(
        f"{path} has no four columns for a box (found {found}); name them `x1`, `y1`, `x2` and "
        "`y2`, or `left`, `top`, `width` and `height`."
    )


def _box(path: Path, row: Row, label: str, cells: Mapping[str, object], layout: str) -> Box:
    x, y, third, fourth = (_number(path, row, name, cell) for name, cell in cells.items())
    if layout == "centre":
        x, y = x - third / 2, y - fourth / 2
    right, bottom = (third, fourth) if layout == "corners" else (x + third, y + fourth)
    if right < x or bottom < y:
        read = ", ".join(cells)
        raise _mistake(path, row, f"read as {read}, the box has a negative size; correct it.")
    crowd = False
    for flag in filter(row.cells.__contains__, _CROWD_FLAGS):
        if (truth := _TRUTHS.get(row.text(flag).casefold())) is None:
            raise _mistake(path, row, f"{flag} is {row.text(flag)!r:.40}; write 0 or 1.")
        crowd |= truth
    return Box(label, x, y, right, bottom, crowd)


def _plain(cell: str, has_decimal_commas: bool) -> str:
    """A number as Python writes it. `1,125` stays as it is unless the file settles its meaning."""
    cell = _BETWEEN_THOUSANDS.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    return cell.replace(",", ".") if has_decimal_commas else cell


def _number(path: Path, row: Row, name: str, cell: Any) -> float:
    try:
        if math.isfinite(number := float(cell)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise _mistake(path, row, f"{name} is {as_text(cell)!r:.40}; write a number such as 1234.5.")


def _mistake(path: Path, row: Row, problem: str) -> UserError:
    return UserError(f"{path}, {row.place}: {problem}")


def _are_shares(boxes: Iterable[Box]) -> bool:
    return 0 < max((max(box.right, box.bottom) for box in boxes), default=0) <= _LARGEST_SHARE


def _image(name: str, folder: Path) -> ImageFile:
    name = PurePosixPath(name.replace("\\", "/")).as_posix()
    return ImageFile(locate_image(name, folder), name)


def _named_scene(row: Row, video_name: str = "") -> str:
    column = next((name for name in _SCENES if name in row.cells and row.text(name)), "")
    return " ".join(((column == "video_id" and video_name) or row.text(column)).split())


def _scene(one: BoxedImage, pattern: str) -> str:
    if not pattern:
        scene, unit = scene_of(one.image.name, scene=one.scene)
        return "" if unit == "image" else scene
    found = re.search(pattern, one.image.name)
    if not (found and (scene := found[min(found.re.groups, 1)])):
        raise UserError(f"`scene_pattern` finds no scene in {one.image.name}; correct it.")
    return scene


def _upright_size(path: Path) -> tuple[int, int]:
    with Image.open(path) as image:
        # A PNG would be decoded to look for its orientation.
        is_turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if is_turned else image.size
