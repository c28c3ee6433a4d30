"""Videos in a run folder, the notebook, the inspector and the report."""

import base64
import json
import re
import shutil
import sys
from dataclasses import replace

import nbformat
import pandas as pd
import pytest

import drivetrust
from browser import browser_page, lab  # noqa: F401
from drivetrust import ClipStudy, Study, UserError
from drivetrust._imaging import ImageRecipe
from drivetrust.views import write_report
from inspector_widgets import opened, text
from scripted_drives import TITLE, Grey, decoded, drive_run, reel
from small_runs import HOSTILE

PLAY = """async video => {
    await video.play();
    await new Promise((done, fail) => { video.onended = done; video.onerror = fail });
    const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
    canvas.drawImage(video, 0, 0);
    return {
        time: video.currentTime,
        frames: video.getVideoPlaybackQuality().totalVideoFrames,
        banner: [...canvas.getImageData(530, 104, 1, 1).data.slice(0, 3)],
    };
}"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVETRUST_CACHE", str(folder / "cache"))
        return drive_run(folder / "run")


def files(run):
    return sorted(file.name for file in run.folder.glob("videos/*"))


def report(run):
    return (run.folder / "report.html").read_text(encoding="utf-8")


def embedded(page):
    return [base64.b64decode(each) for each in re.findall('"data:video/mp4;base64,(.*?)"', page)]


def assert_plays(video):
    played = video.evaluate(PLAY)
    assert 3 <= played["time"] < 3.5 and played["frames"] >= 21
    assert played["banner"] == pytest.approx([176, 0, 32], abs=8)


def test_the_report_plays_it_in_chromium_and_prints_its_poster(run, tmp_path):
    alone = shutil.copy(run.folder / "report.html", tmp_path)
    with browser_page((1366, 768)) as page:
        page.goto(f"file://{alone}")
        video, poster = page.locator("main .video video"), page.locator("main .video img")
        assert_plays(video)
        assert video.is_visible() and not poster.is_visible()
        page.set_viewport_size({"width": 390, "height": 844})
        assert video.bounding_box()["width"] <= 390
        page.emulate_media(media="print")
        assert poster.is_visible() and not video.is_visible()
        assert poster.evaluate("image => image.naturalWidth") == 1024
        assert TITLE in page.inner_text("main .video figcaption")


def test_it_plays_in_the_notebook_and_the_inspector(run, lab):  # noqa: F811
    cells = [
        f"import sys\nsys.path[:0] = {sys.path!r}\nimport drivetrust, scripted_drives",
        "drivetrust.ClipStudy('driving', out='run')._keep_videos([scripted_drives.reel()])",
        f"drivetrust.inspect({str(run.folder)!r})",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, lab.folder / "videos.ipynb")
    page = lab.open("videos.ipynb")
    lab.command("notebook:run-all-cells")
    assert_plays(page.locator(".dt-video video").first)
    page.get_by_role("button", name="Open: ended badly").first.click()
    assert_plays(page.locator(".dt-inspector video"))


def test_the_inspector_has_it_with_its_row_alone(run):
    inspector = drivetrust.inspect(run)
    panel = opened(inspector, outcome="with a video")
    [item] = inspector.selection()["item"]
    assert item == run.table("driving_drives").sort_values("severity")["item"].iloc[-1]
    assert embedded(text(panel.detail.widget)) == [
        (run.folder / "videos/driving_1.mp4").read_bytes()
    ]
    assert embedded(text(opened(inspector, condition="clean").detail.widget)) == []


def test_a_rerun_keeps_what_is_the_same_and_leaves_nothing_stale(tmp_path, monkeypatch):
    first, second = reel("a", seconds=0.4), reel("b", seconds=0.6)
    run = drive_run(tmp_path, scenes=1, reels=[first, second])
    assert files(run) == ["driving_1.jpg", "driving_1.mp4", "driving_2.jpg", "driving_2.mp4"]
    before = (tmp_path / "videos/driving_2.mp4").read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr(Grey, "load")
        run = drive_run(tmp_path, scenes=1, reels=[second])
    assert files(run) == ["driving_1.jpg", "driving_1.mp4"]
    assert embedded(report(run)) == [before]
    run = drive_run(tmp_path, scenes=1, reels=[replace(second, title="Another")])
    assert embedded(report(run)) not in ([], [before])
    assert files(drive_run(tmp_path, scenes=1, reels=[])) == []


def test_a_cell_that_is_run_again_replaces_its_videos(tmp_path):
    study = ClipStudy("driving", out=tmp_path)
    study._keep_videos([reel("a", seconds=0.2), reel("b", seconds=0.2)])
    study._keep_videos([reel("b", seconds=1)])
    assert len(files(study.finish())) == 4
    assert decoded(tmp_path / "videos/driving_2.mp4")[-1][0] == pytest.approx(2)


def test_a_dry_run_draws_nothing(tmp_path, monkeypatch):
    monkeypatch.delattr(Grey, "load")
    study = ClipStudy("driving", out=tmp_path)
    study.dry_run = True
    study._keep_videos([reel()])
    assert files(study.finish()) == []


def test_a_run_that_keeps_no_thumbnails_keeps_no_videos(tmp_path):
    run = drive_run(tmp_path, scenes=1, thumbnails=0)
    assert files(run) == [] and "data:image/jpeg" not in report(run)
    assert "`thumbnails` is 0" in report(run)


def test_a_frame_that_cannot_be_read_costs_only_its_video(tmp_path):
    class Damaged(Grey):
        def load(self):
            raise UserError("a.mp4 is truncated or damaged at frame 7; export it again.")

    broken = reel("a", seconds=0.4)
    broken.clean[3] = replace(broken.clean[3], picture=ImageRecipe(Damaged(7)))
    run = drive_run(tmp_path, scenes=1, reels=[broken, reel("b", seconds=0.2)])
    assert files(run) == ["driving_1.jpg", "driving_1.mp4"]
    assert "damaged at frame 7" in report(run)


def test_each_notebooks_worst_comes_before_any_second_within_a_few_megabytes(tmp_path):
    noisy = [reel(item, seconds=0.2, title=f"Video {item}.") for item in "abc"]
    for name in ("one", "two"):
        run = drive_run(tmp_path, scenes=1, reels=noisy, name=name)
    assert len(embedded(report(run))) == 6

    def with_sizes(**megabytes):
        for name, size in megabytes.items():
            (tmp_path / "videos" / f"{name}.mp4").write_bytes(bytes(int(size * 1e6)))
        page = write_report(run).read_text(encoding="utf-8")
        assert all(page.count(f"Video {item}.</bdi>") == 2 for item in "abc")
        return sorted(round(len(each) / 1e6, 1) for each in embedded(page)), page

    sizes, _ = with_sizes(one_1=1.2, one_2=1.1, one_3=0.1, two_1=1.3, two_2=1.0, two_3=0.9)
    assert sizes == [0.1, 1.2, 1.3]
    sizes, page = with_sizes(one_1=9, one_2=9, one_3=9, two_2=9, two_3=9)
    assert sizes == [1.3]
    assert page.count('alt="a frame of the video"') == 2 and "too large for this page" in page


def test_a_caption_that_would_be_masked_withholds_the_video(tmp_path):
    plate = reel(seconds=0.2, said="Follow the car with the licence plate 7ABC123")
    run = drive_run(tmp_path, scenes=1, reels=[plate])
    assert "The video is withheld" in report(run)
    assert not embedded(report(run)) and "a frame of the video" not in report(run)
    assert len(embedded(write_report(run, unmasked=True).read_text(encoding="utf-8"))) == 1


def test_a_picture_that_is_withheld_withholds_the_video(tmp_path):
    assert embedded(report(drive_run(tmp_path, scenes=1, reels=[reel(seconds=0.2)])))
    study = Study("secrets", out=tmp_path)
    asked = {
        "model": "gossip",
        "item": "a",
        "condition": "clean",
        "outcome": "correct",
        "reply": "No.",
    }
    images = json.dumps([ImageRecipe(Grey(101)).describe()])
    study.rows("trials", pd.DataFrame([{**asked, "secret": "7ABC123", "images": images}]))
    page = report(study.finish())
    assert "The video is withheld" in page and not embedded(page)


def test_a_title_stays_text_and_a_missing_file_is_said(tmp_path):
    run = drive_run(tmp_path, scenes=1, reels=[reel(seconds=0.2, title=f'"{HOSTILE}')])
    assert "&lt;script&gt;window.hacked" in report(run) and "<script" not in report(run)
    shutil.rmtree(tmp_path / "videos")
    assert "no longer has this video" in write_report(run).read_text(encoding="utf-8")
