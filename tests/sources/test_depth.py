"""The key `depth`, and `camera` on questions."""

import json
import pickle
import threading

import numpy as np
import pytest
from PIL import Image

from drivetrust import QuestionStudy
from drivetrust._data import Embedded, recent_depths
from drivetrust._errors import UserError
from drivetrust._imaging import geometry_of
from drivetrust._sources import clip_source, question_source
from video_files import numbered, write_video


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(recent_depths, "get", lambda key, compute: compute())
    for name in ("drives/a", "drives/b", "maps/a", "maps/b"):
        (tmp_path / name).mkdir(parents=True)
    for number in range(6):
        for drive, base in [("a", 10.0), ("b", 20.0)]:
            Image.fromarray(numbered(number)).save(f"drives/{drive}/{number}.png")
            np.save(f"maps/{drive}/{number:04d}.npy", np.full((48, 80), base + number))
    return tmp_path


def geometries(depth, **keys):
    keys = keys if "video" in keys else {"frames": "drives", "fps": 10, **keys}
    source = clip_source({"depth": depth, **keys})
    return [geometry_of(clip.frames[0][-1]) for clip in source.at_size(source.load(0))]


def depth_of(depth, **keys):
    return geometries(depth, **keys)[0].depth


def test_maps_are_matched_by_number_and_folder_also_for_earlier_frames():
    first, second = geometries("maps", size=(40, 24))
    assert first.depth.method == "maps in maps"
    assert np.array_equal(first.depth.load(), np.full((24, 40), 15))
    assert geometry_of(second.earlier(0.2)).depth.load().max() == 23
    before = first.depth.checksum
    np.save("maps/a/0005.npy", np.full((48, 80), 7.0))
    assert first.depth.checksum != before


def test_a_videos_maps_go_by_frame_number(folder):
    write_video(folder / "b.mp4", range(6), rate=10)
    assert depth_of("maps", video="b.mp4").load().max() == 25


def test_depth_along_the_axis_becomes_distance_where_the_lens_is_known():
    metres = depth_of("maps", camera={"height": 1.5, "fov_deg": 90}).load()
    assert metres[24, [40, 0]] == pytest.approx([15, 15 * 2**0.5])


def test_a_sparse_png_at_half_size_is_filled_below_its_skyline(folder):
    sparse = np.zeros((24, 40), np.uint16)
    sparse[10::3, :20:2], sparse[10::3, 20::2] = 8 * 256, 30.5 * 256
    (folder / "maps/a/0005.npy").unlink()
    Image.fromarray(sparse).save("maps/a/5.png")
    metres = depth_of("maps").load()
    assert np.isinf(metres[:20]).all()
    assert (metres[20:, :38] == 8).all() and (metres[20:, 40:] == 30.5).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.full((48, 48), 9.0), "is 48 × 48, and the picture 80 × 48"),
        (np.full((48, 80, 3), 9.0), "give height × width"),
        (np.full((48, 80), 9000), "unit is unknown"),
        (np.full((48, 80), 9000.0), "cannot be metres"),
        (np.full((48, 80), 0.4), "cannot be metres"),
        (np.full((48, 80), np.nan), "no positive distance"),
        (np.array([{}]), "cannot be read"),
    ],
)
def test_a_map_that_is_not_metres_of_the_picture_is_refused(values, message):
    np.save("maps/a/0005.npy", values)
    with pytest.raises(UserError, match=message):
        depth_of("maps").load()


def test_maps_that_are_missing_shared_or_doubled_are_refused(folder):
    with pytest.raises(UserError, match="is not a folder; correct `depth`"):
        depth_of("mpas")
    with pytest.raises(UserError, match="fits both a/0 and b/0"):
        depth_of("maps/a")
    Image.fromarray(numbered(0)).save("maps/a/5.png")
    with pytest.raises(UserError, match=r"both fit a/5\.png"):
        depth_of("maps")
    (folder / "maps/a/0005.npy").unlink()
    with pytest.raises(UserError, match="8 bits or in colour"):
        depth_of("maps").load()
    with pytest.raises(UserError, match=r"no depth map for a/0\.png"):
        (folder / "empty").mkdir() or depth_of("empty")


@pytest.mark.parametrize("given", [3, {"maps": "x"}, "hf:", "python:none.py:f"])
def test_a_value_of_no_known_kind_is_refused(given):
    with pytest.raises(ValueError, match=r"folder of depth maps|does not exist"):
        clip_source({"rendered": 1, "depth": given})


def test_a_function_runs_once_a_frame_until_it_or_its_weights_change(folder, capsys):
    np.save("weights.npy", 12.0)
    source = (
        "import numpy as np\n"
        "def metres(image):\n"
        "    print('called')\n"
        "    return np.full(image.shape[:2], np.load('weights.npy') * {})\n"
    )
    found = []
    for factor, weight in [(1, 12.0), (1, 12.0), (2, 12.0), (2, 4.0)]:
        (folder / "own.py").write_text(source.format(factor), "utf-8")
        np.save("weights.npy", weight)
        found.append(depth_of("python:own.py:metres").load().max())
    assert found == [12, 12, 24, 8] and capsys.readouterr().out.count("called") == 3


def test_a_function_in_memory_needs_a_version_for_what_it_hides():
    lock = threading.Lock()

    def metres(image):
        with lock:
            return np.full(image.shape[:2], 9)

    with pytest.raises(UserError, match=r"metres\.version = 1"):
        depth_of(metres).load()
    metres.version = 1
    assert depth_of(metres).load().max() == 9 and depth_of(metres).method == "function metres"
    kept = clip_source({"rendered": 1, "depth": metres}).model_dump(mode="json")["depth"]
    with pytest.raises(UserError, match="metres was in memory"):
        depth_of(kept).load()
    with pytest.raises(UserError, match=r"failed on a/5\.png \(ZeroDivisionError"):
        depth_of(lambda image: 1 / 0).load()


def save_depth_anything(folder, kind):
    """The real architecture and processor, with tiny random weights."""
    import torch
    import transformers

    torch.manual_seed(0)
    backbone = transformers.Dinov2Config(
        hidden_size=8,
        num_hidden_layers=4,
        num_attention_heads=2,
        image_size=56,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        head_hidden_size=4,
        depth_estimation_type=kind,
        max_depth=80,
        initializer_range=0.25,
    )
    transformers.DepthAnythingForDepthEstimation(config).save_pretrained(folder)
    size = {"height": 56, "width": 56}
    processor = transformers.DPTImageProcessor(
        size=size, keep_aspect_ratio=True, ensure_multiple_of=14
    )
    processor.save_pretrained(folder)


def test_a_metric_model_gives_what_its_pipeline_gives(folder):
    from transformers import pipeline

    save_depth_anything("metric", "metric")
    expected = pipeline("depth-estimation", str(folder / "metric"), device="cpu")(
        Image.open("drives/a/5.png")
    )["predicted_depth"].numpy()
    assert np.ptp(expected) > 1
    for name in ("metric", "hf:metric"):
        assert depth_of(name).load() == pytest.approx(expected, rel=1e-3)
    assert depth_of("metric").method == "model metric"
    assert len(list(folder.glob("cache/depth/*/*.npy"))) == 1


def test_a_relative_or_incomplete_model_is_refused(folder):
    save_depth_anything("model", "relative")
    with pytest.raises(UserError, match="not a metric depth model"):
        depth_of("model").load()
    save_depth_anything("model", "metric")
    (folder / "model/preprocessor_config.json").unlink()
    with pytest.raises(UserError, match="cannot be loaded"):
        depth_of("model").load()


@pytest.mark.parametrize(
    ("keys", "method", "metres"),
    [
        ({"camera": {"height": 1.5, "fov_deg": 90}}, "flat road", 1.5 * 5**0.5),
        ({"depth": "maps"}, "maps in maps", 22),
    ],
)
def test_questions_their_translations_and_found_images_get_depth(folder, keys, method, metres):
    for name, text in [("q.csv", "Is it wet?"), ("de.csv", "Ist es nass?")]:
        rows = f"id,image,question,answer\n1,drives/b/2.png,{text},yes\n"
        (folder / name).write_text(rows, "utf-8")
    entry = {"questions": "q.csv", "translations": {"de": "de.csv"}, **keys}
    params = {"models": ["baseline:constant"], "datasets": [entry]}
    (folder / "study.yaml").write_text(json.dumps(params), "utf-8")
    study = QuestionStudy("robustness", folder / "study.yaml")
    [question] = study.questions
    [translated], [image] = study.translated("de"), question.images
    kept = question_source(study.params.datasets[0].model_dump(mode="json"))
    found = kept.placed_finder(0)(image.name, image.checksum)
    assert study._data["q"]["depth"] == method
    for one in (image, translated.images[0], found):
        assert geometry_of(one).depth.load()[44, 40] == pytest.approx(metres)


def test_an_embedded_image_keeps_its_geometry_in_another_process():
    rows = [{"image": Image.fromarray(numbered(0)), "question": "Is it wet?", "answer": "yes"}]
    source = question_source({"questions": rows, "camera": {"height": 1.5, "fov_deg": 90}})
    image = source.placed(source.read(0).questions[0].images[0])
    copy = pickle.loads(pickle.dumps(image))
    assert isinstance(copy, Embedded)
    assert geometry_of(copy).depth.load()[44, 40] == pytest.approx(1.5 * 5**0.5)
