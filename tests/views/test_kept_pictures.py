"""Figures and thumbnails are drawn again whenever they would look different, and only then."""

import io
import os
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from drivetrust import QuestionStudy, _pictures
from drivetrust._imaging import ImageFile, ImageRecipe, as_condition
from drivetrust._runs import RunWriter
from drivetrust.views import _cards, figure_files, limits_figure
from drivetrust.views._figure_key import figure_key
from hf_asking import recipes
from question_files import sighted, write_questions


def drawing():
    figure = Figure(figsize=(3, 2), layout="constrained")
    line, image = figure.subplots(1, 2, sharey=True)
    line.plot([0, 1, 2], [3, 1, 2], label="one")
    line.legend()
    figure.colorbar(image.imshow(np.eye(4)))
    return figure


def test_an_unchanged_figure_is_not_drawn_again(monkeypatch):
    first = figure_files(drawing(), "Rendered")
    assert figure_files(drawing(), "Real").png != first.png
    monkeypatch.delattr(Figure, "savefig")
    assert figure_files(drawing(), "Rendered") == first


def test_nor_is_the_figure_of_limits(monkeypatch):
    levels = pd.DataFrame({"position": [0, 1], "level": [300, 30], "estimate": [0, 0.5]}).assign(
        **{"model": "a", "dataset": "b", "triggering_condition": "visibility", "level_unit": "m"},
        **{"part": "confirm", "zone": "shown to hold", "low": 0, "high": 1, "margin": 0.05},
        n=2,
    )
    first = figure_files(limits_figure(levels))
    monkeypatch.delattr(Figure, "savefig")
    assert figure_files(limits_figure(levels)) == first


def test_another_process_gives_it_the_same_key():
    code = f"import runpy; f = runpy.run_path({__file__!r}); print(f['figure_key'](f['drawing']()))"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    keys = {subprocess.check_output([sys.executable, "-c", code], env=environment) for _ in "ab"}
    assert figure_key(drawing()) and len(keys) == 1 and b"None" not in keys.pop()


@pytest.mark.parametrize(
    "change",
    [
        lambda line, image: line.lines[0].set_ydata([3, 1, 2.5]),
        lambda line, image: line.lines[0].set_color("red"),
        lambda line, image: line.get_legend().texts[0].set_text("two"),
        lambda line, image: line.set_xlim(0, 5),
        lambda line, image: line.tick_params(labelrotation=45),
        lambda line, image: line.xaxis.set_major_formatter("{x} m"),
        lambda line, image: image.images[0].set_data(np.eye(4)[::-1]),
        lambda line, image: image.images[0].set_cmap("grey"),
        lambda line, image: mpl.rcParams.update({"savefig.facecolor": "red"}),
    ],
)
def test_a_changed_figure_is(change):
    before = figure_files(drawing())
    with mpl.rc_context():
        change(*(figure := drawing()).axes[:2])
        assert figure_files(figure).png != before.png


UNIT = ["m"]


def with_unit(value, _position):
    return f"{value} {UNIT[0]}"


def test_so_is_one_that_calls_the_users_code():
    pictures = set()
    for UNIT[0] in ("m", "km"):
        (figure := drawing()).axes[0].xaxis.set_major_formatter(with_unit)
        pictures.add(figure_files(figure).png)
    assert len(pictures) == 2


def thumbnails(folder, *wanted):
    writer = RunWriter(folder, "mine")
    writer.add_thumbnails(wanted)
    return writer._files


def test_thumbnails_load_each_source_once_and_then_never(tmp_path, monkeypatch):
    loads, load = [], ImageFile.load
    monkeypatch.setattr(ImageFile, "load", lambda file: loads.append(file) or load(file))
    sources = recipes(tmp_path, [np.full((900, 1600, 3), grey, np.uint8) for grey in (20, 200)])
    wanted = [as_condition(c).with_seed(one, 0) for c in ("dark", "noise_10") for one in sources]
    first = thumbnails(tmp_path / "a", *wanted)
    assert len(first) == 10 and len(loads) == 2
    assert thumbnails(tmp_path / "b", *wanted) == first and len(loads) == 2

    dark, change = (
        np.array(Image.open(io.BytesIO(first[f"thumbnails/{wanted[0].key}{end}.jpg"])))
        for end in ("", ".difference")
    )
    level = int(wanted[0].render()[0, 0, 0])
    assert dark.shape == (360, 640, 3)
    assert (dark.mean(), change.mean()) == pytest.approx((level, 128 + 8 * (level - 20)), abs=1)


def test_a_users_corruption_is_run_again_since_its_files_may_have_changed(tmp_path):
    level = tmp_path / "level.txt"
    namespace = {"np": np}
    exec(
        f"def grey(image, rng): return np.full_like(image, int(open({str(level)!r}).read()))",
        namespace,
    )
    made = []
    for text in ("10", "200"):
        level.write_text(text)
        recipe = as_condition(namespace["grey"]).with_seed(recipes(tmp_path)[0], 0)
        made.append(thumbnails(tmp_path / text, recipe))
    assert made[0].keys() == made[1].keys() and made[0] != made[1]


def test_an_image_that_changed_after_its_trial_gets_no_thumbnail(tmp_path):
    wide, tall = recipes(tmp_path)
    assert wide.key != tall.key
    wide.source.path.write_bytes(tall.source.path.read_bytes())
    assert list(thumbnails(tmp_path / "a", wide, ImageRecipe(tall.source))) == [
        f"thumbnails/{tall.key}.jpg"
    ]


def test_the_least_recently_used_make_room(monkeypatch):
    folder = _pictures.pictures_folder()
    folder.mkdir(parents=True)
    for age, name in enumerate("abc"):
        (folder / name).write_bytes(b"12345")
        os.utime(folder / name, (0, 100 - age))
    monkeypatch.setattr(_pictures, "MOST_BYTES", 10)
    assert _pictures.drawn_once(["c"], pytest.fail) == [b"12345"]
    _pictures.drawn_once(["d"], lambda: [b"new"])
    assert sorted(file.name for file in folder.iterdir()) == ["a", "c", "d"]


def test_a_shown_row_is_decoded_once_and_never_with_another_picture(tmp_path, monkeypatch):
    file, pages = write_questions(tmp_path / "data", scenes=2), []
    study = QuestionStudy("mine", out=tmp_path / "run", models=[sighted], datasets=[file])
    closed = [study.asking.trial(question) for question in study.questions if question.closed]
    rows = study.ask(closed, "clean").drop_duplicates("scene").sort_values("scene")
    monkeypatch.setattr(_cards, "show", lambda page, plain: pages.append(page))

    Image.new("RGB", (9, 9)).save(tmp_path / "data" / "1.png")
    study.show(rows)
    assert "data:image/jpeg" in pages[0] and "data:image/jpeg" not in pages[1]
    assert "The picture cannot be read." in pages[1]

    monkeypatch.setattr(ImageFile, "load", lambda _: pytest.fail("decoded again"))
    study.show(rows)
    assert pages[2:] == pages[:2]
