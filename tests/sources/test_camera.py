import numpy as np
import pytest
from pydantic import ValidationError

from drivetrust._data import in_frame, projections
from drivetrust._errors import UserError
from drivetrust._sources import clip_source
from video_files import numbered, write_video

LENS = [[50, 0, 30], [0, 60, 20], [0, 0, 1]]


def clips_of(video, **camera):
    return clip_source({"video": video, "every": 9, "camera": {"height": 1.5, **camera}}).load(0)


def drawn(clip, *points):
    height, width = clip.frames[0][0].load().shape[:2]
    projection = np.reshape(projections(clip, (width, height)), (3, 3))
    return in_frame(np.array(points, float), projection) * (width, height)


def test_the_field_of_view_spans_each_drives_upright_width(tmp_path):
    write_video(tmp_path / "a.mp4")
    write_video(tmp_path / "b.mp4", picture=lambda n: numbered(n, (160, 120)), rotation=90)
    a, b = clips_of(tmp_path, fov_deg=90)
    assert drawn(a, (10, 10), (10, -10)) == pytest.approx(np.array([[0, 30], [80, 30]]))
    assert drawn(b, (10, 10), (1e9, 0)) == pytest.approx(np.array([[0, 89], [60, 80]]))


def test_a_camera_that_looks_down_raises_the_horizon(tmp_path):
    [clip] = clips_of(write_video(tmp_path / "a.mp4"), intrinsics=LENS, pitch_deg=10)
    slope = np.tan(np.radians(10))
    expected = np.array([[30, 20], [30, 20 - 60 * slope]])
    assert drawn(clip, (1.5 / slope, 0), (1e9, 0)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        ({}, "either `fov_deg`"),
        ({"fov_deg": 60, "intrinsics": LENS}, "either `fov_deg`"),
        ({"fov": 60}, "did you mean 'fov_deg'"),
        ({"fov_deg": 180}, "less than 180"),
        ({"fov_deg": 60, "height": 130}, "less than or equal to 10"),
        ({"intrinsics": np.transpose(LENS).tolist()}, r"\[\[fx, 0, cx\]"),
        ({"intrinsics": [50, 60, 30, 20]}, r"\[\[fx, 0, cx\]"),
        ({"intrinsics": [[900, 0, 960], [0, 900, 540], [0, 0, 1]]}, "but a is 80 × 48"),
    ],
)
def test_a_doubtful_camera_is_refused(tmp_path, camera, message):
    with pytest.raises((UserError, ValidationError), match=message):
        clips_of(write_video(tmp_path / "a.mp4"), **camera)
