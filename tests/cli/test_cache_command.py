"""What `drivetrust cache` says of the folders beside the replies."""

import pytest
from typer.testing import CliRunner

from drivetrust._cli import app
from drivetrust._paths import cache_folder, write_atomically


@pytest.mark.parametrize(
    ("folder", "label"), [("depth", "depth maps"), ("images", "copied images")]
)
def test_depth_and_copied_images_are_counted_and_outlive_the_encodings(folder, label):
    write_atomically(cache_folder() / folder / "ab" / "file", bytes(300_000))
    result = CliRunner().invoke(app, ["cache", "--clear-encodings"], catch_exceptions=False)
    assert result.stdout.splitlines()[-1].split() == [*label.split(), "0.3"]
