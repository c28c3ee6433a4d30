import random

import pytest

from drivetrust import ClipStudy, QuestionStudy, UserError
from drivetrust._cli._run_commands import copy_workbench
from drivetrust._cli._runner import plan_steps
from drivetrust._models import ConstantSpec
from drivetrust._study import Notebooks
from own_notebooks import write_notebook
from question_files import write_questions

GOOD = """\
name: depot
seed: 3
models:
  - baseline:constant
datasets:
  - {name: depot, questions: ../data/questions.csv}
limit: 8
notebooks:
  trustfulness: {follow_up: no, limit: 6}
"""


@pytest.fixture
def params(tmp_path):
    write_questions(tmp_path / "data")
    (tmp_path / "params").mkdir()
    (tmp_path / "params" / "p.yaml").write_text(GOOD)
    return tmp_path / "params" / "p.yaml"


def test_set_beats_the_section_which_beats_the_top(params):
    (step,) = plan_steps(params, [], [], None)
    assert (step.params.limit, step.params.seed, step.params.follow_up) == (6, 3, False)
    assert step.out == params.parents[1] / "outputs" / "depot"
    (step,) = plan_steps(params, ["01_trustfulness"], ["trustfulness.limit=all", "seed=4"], None)
    assert (step.params.limit, step.params.seed) == (None, 4)


def test_text_is_read_as_the_declared_type(params):
    settings = ["controls=[no_image, other_image]", "follow_up=false", "name=0042"]
    (step,) = plan_steps(params, [], settings, None)
    assert step.params.controls == ["no_image", "other_image"]
    assert (step.params.follow_up, step.params.name) == (False, "0042")


def test_the_items_are_the_same_from_any_folder(params, monkeypatch):
    root, found = params.parents[1], []
    (root / "notebooks").mkdir()
    for folder in (root, root / "notebooks"):
        monkeypatch.chdir(folder)
        found.append(QuestionStudy("trustfulness", "params/p.yaml").questions)
    assert found[0] == found[1]
    assert len(found[0]) == 6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("models:", "modles:", "unknown key 'modles'; did you mean 'models'"),
        ("follow_up", "folow_up", "did you mean 'follow_up'"),
        ("trustfulness:", "trustfullness:", "did you mean 'trustfulness'"),
        ("baseline:constant", "org/model", "did you mean 'hf:org/model'"),
        ("baseline:constant", "python:absent.py:f", "absent.py does not exist"),
        ("questions.csv", "absent.csv", "absent.csv does not exist"),
        ("data/questions.csv", "data", "data is a folder; correct `questions`"),
        ("limit: 6", "limit: -1", "limit: should be greater than 0"),
        ("seed: 3", "seed: 3\nseed: 4", "seed"),
        ("  - baseline", "\t- baseline", "line 4"),
        ("seed: 3", "questions: q.csv", "belongs in an entry of `datasets`"),
        ("seed: 3", "dtype: bfloat16", "belongs in an entry of `models`"),
        ("seed: 3", "video: drive.mp4", "no notebook reads 'video' at the top; it belongs in an"),
        ("seed: 3", "safety: {}", "keys go under `notebooks`"),
        ("seed: 3", "xyzzy: 3", "parameters cell lists its keys"),
        ("name: depot\nseed", "name: a/b\nseed", "'a/b' cannot name a folder"),
        ("../data/questions.csv", '"C:\\Users\\q.csv"', "write a path with /"),
        ("{name: depot, questions: ../data/questions.csv}", "3", "should be a mapping"),
    ],
)
def test_a_mistake_gets_one_sentence_before_any_kernel(params, old, new, message):
    params.write_text(GOOD.replace(old, new))
    with pytest.raises(UserError, match=message) as raised:
        plan_steps(params, [], [], None)
    assert "p.yaml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_key_that_no_notebook_reads_is_named(params, capsys):
    params.write_text(GOOD + "attack_limit: 3")
    plan_steps(params, ["safety"], [], None)
    assert capsys.readouterr().err == ""
    plan_steps(params, [], [], None)
    assert "no notebook of p.yaml reads `attack_limit`" in capsys.readouterr().err


def test_a_folder_or_a_notebook_is_no_params_file(params):
    for path, what in [(params.parent, "a folder"), (params.with_suffix(".ipynb"), "a notebook")]:
        with pytest.raises(UserError, match=f"is {what}; name a params file"):
            plan_steps(path, [], [], None)


def test_a_video_alone_is_a_source_of_clips_and_wants_a_planner(params):
    (params.parent / "my drive.mp4").touch()
    params.write_text("clips: [my drive.mp4]")
    with pytest.raises(UserError, match="No planner is named for my drive"):
        plan_steps(params, [], [], None)


def test_a_model_is_checked_once_for_all_notebooks(params, monkeypatch):
    checked = []
    monkeypatch.setattr(ConstantSpec, "problems", lambda spec: checked.append(spec) or [])
    assert len(plan_steps(params, ["trustfulness", "safety", "privacy"], [], None)) == 3
    assert len(checked) == 1


def test_an_error_in_a_users_file_names_its_line(params):
    (params.parent / "m.py").write_text("import json\ndef f(images, prompt):\n    json.loads('')")
    study = QuestionStudy("trustfulness", params, models=[f"python:{params.parent}/m.py:f"])
    (error,) = study.ask([study.asking.trial(study.questions[0])], "first")["error"]
    assert error.startswith("JSONDecodeError") and error.endswith("(m.py, line 3)")


def test_a_script_that_exits_on_import_is_refused(params):
    script = "import sys\ndef f(images, prompt): return ''\nsys.exit('usage: m.py FILE')"
    (params.parent / "m.py").write_text(script)
    study = QuestionStudy("trustfulness", params, models=[f"python:{params.parent}/m.py:f"])
    with pytest.raises(UserError, match=r"exits when it is imported.*line 3"):
        study.ask([study.asking.trial(study.questions[0])], "first")


def test_a_study_refuses_another_kinds_notebook():
    with pytest.raises(UserError, match="use a QuestionStudy"):
        ClipStudy("safety")


def test_damaged_params_files_give_no_traceback(params):
    pieces = [
        *"[]{}:,-&*!|>'\"#\n\t\0 ",
        "null",
        "1e999",
        "- ",
        ": ",
        "<<",
        "&a ",
        "*a",
        "é",
        "!!set ",
    ]
    rng, refused = random.Random(0), 0
    for _ in range(600):
        text = GOOD
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text))
            text = text[:start] + rng.choice(pieces) + text[start + rng.choice([0, 1, 9]) :]
        params.write_text(text, encoding="utf-8")
        try:
            plan_steps(params, [], [], None)
        except UserError:
            refused += 1
    assert 300 < refused < 600


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}", "!!pairs [k: [{}]]"])
def test_a_bomb_of_aliases_is_refused(params, form):
    levels = [f"a{n}: &a{n} {form.format(', '.join([f'*a{n - 1}'] * 9))}" for n in range(1, 12)]
    params.write_text("\n".join(["a0: &a0 {x: 1}", *levels]))
    with pytest.raises(UserError, match="more than"):
        plan_steps(params, [], [], None)


def test_init_copies_every_notebook_and_replaces_nothing(tmp_path):
    copied, _ = copy_workbench(tmp_path)
    assert [tmp_path in each.file.parents for each in Notebooks(tmp_path).values()] == [True] * 19
    assert (tmp_path / "notebooks" / "examples" / "fine_tune.ipynb").is_file()
    (tmp_path / "params" / "demo.yaml").write_text("mine")
    assert copy_workbench(tmp_path) == (0, copied)
    assert (tmp_path / "params" / "demo.yaml").read_text() == "mine"


def own(params, file, cell="", study="QuestionStudy", name=None):
    opening = f"study = {study}.from_notebook({name or file.strip('0123456789_')!r}, globals())"
    return write_notebook(params.parents[1] / "notebooks" / f"{file}.ipynb", "", cell, opening)


def test_notebooks_run_by_their_numbers_and_those_that_draw_run_last(params):
    own(params, "00_drawing", study="Study")
    for file in ("04_early", "unnumbered"):
        own(params, file)
    given = ["inspect", "roc", "drawing", "unnumbered", "fairness", "early", "safety", "start_here"]
    assert [step.name for step in plan_steps(params, given, [], None)] == [
        *("start_here", "safety", "early", "fairness", "unnumbered", "drawing", "roc", "inspect")
    ]


def test_a_notebooks_own_key_is_checked_before_any_kernel(params):
    own(params, "mine", "angle = 5")
    params.write_text(GOOD + "  mine: {}\nangle: 6")
    assert plan_steps(params, [], [], None)[1].params.angle == 6
    with pytest.raises(UserError, match=r"\(mine\): angle"):
        plan_steps(params, [], ["angle=steep"], None)


def test_a_default_that_only_a_kernel_can_compute_is_left_to_it(params):
    own(params, "mine", "def f(images, prompt): ...\nmodels = [f]")
    assert plan_steps(params, ["mine"], [], None)[0].is_complete
    params.write_text("notebooks: [mine]")
    assert not plan_steps(params, [], [], None)[0].is_complete


def test_a_notebook_that_is_no_study_is_refused_and_disturbs_no_other(params):
    own(params, "scratch", study="something")
    own(params, "twin", name="safety")
    own(params, "broken").write_text("{")
    params.write_text(GOOD + "attack_limit: 3")
    assert len(plan_steps(params, [], [], None)) == 1
    for name, message in {
        "scratch": "holds no study; give it a cell",
        "twin": 'calls from_notebook."safety", ....; write "twin" there',
        "broken": "is no readable notebook",
        "absent": "put your own in the working folder, as notebooks/absent.ipynb",
    }.items():
        with pytest.raises(UserError, match=message):
            plan_steps(params, [name], [], None)
