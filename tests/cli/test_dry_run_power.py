import re

from typer.testing import CliRunner

from drivetrust._cli import app
from own_notebooks import run_without_kernels
from planted_answerers import write_questions
from small_runs import question_run


def bad_in_some_scenes(images, prompt):
    """In the dark it errs in every third scene, and on all of that scene's frames."""
    scene, green, _ = images[0].getpixel((0, 0)) if images else (0, 0, 0)
    is_dark = 0 < green < 100
    return "Yes" if green and not (is_dark and scene % 3 == 0) else "No"


def test_the_dry_run_takes_its_correlation_from_an_earlier_run(tmp_path, monkeypatch):
    questions = write_questions(tmp_path, 30, 8)["questions"]
    (tmp_path / "p.yaml").write_text(
        "models: [baseline:constant]\n"
        "datasets: [{name: depot, questions: questions.csv}]\n"
        "notebooks: {start_here: {limit: all}}\n"
    )
    monkeypatch.chdir(tmp_path)
    run_without_kernels(monkeypatch)

    def power():
        said = (
            CliRunner().invoke(app, ["run", "p.yaml", "--dry-run"], catch_exceptions=False).stdout
        )
        return re.search(r"(\d+) points, at (.*) within a scene of ([\d.]+)(.*)", said).groups()

    before = power()
    assert before[1:] == ("an assumed correlation", "0.1", "")
    question_run(tmp_path / "outputs" / "v1", questions, [bad_in_some_scenes], ["dark"])
    points, _, correlation, source = power()
    assert float(correlation) > 0.1 and int(points) > int(before[0]) and source.endswith("v1")
