"""What a notebook declares, and which value of a key wins."""

import shutil

import nbformat
import papermill
import pytest

from drivetrust import ClipStudy, QuestionStudy, Run, UserError
from drivetrust._study import Notebooks, packaged_workbench
from own_notebooks import execute_here, write_notebook

OPENING = "from drivetrust import QuestionStudy as Q\nstudy = Q.from_notebook('mine', globals())"
PACKAGED = Notebooks(packaged_workbench())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def mine(folder, cell, above="", heading="# Mine"):
    file = folder / "notebooks" / "08_mine.ipynb"
    return write_notebook(file, heading, f"params = None\n{cell}", OPENING, above=above)


def copy_of(name, folder, old="", new=""):
    """A packaged notebook, as far as the cell that opens its study."""
    notebook = nbformat.read(PACKAGED[name].file, 4)
    last = next(n for n, cell in enumerate(notebook.cells) if "from_notebook" in cell.source)
    del notebook.cells[last + 1 :]
    opening = notebook.cells[last]
    opening.source = opening.source[: opening.source.index("globals())") + len("globals())")]
    for cell in notebook.cells:
        cell.source = cell.source.replace(old, new)
    (folder / "notebooks").mkdir(exist_ok=True)
    nbformat.write(notebook, folder / "notebooks" / PACKAGED[name].file.name)
    return folder / "notebooks" / PACKAGED[name].file.name


def test_a_cell_holds_defaults_which_the_file_and_then_papermill_beat(folder):
    file = mine(folder, "angle = 5\nlimit = 20\nmodels = ['baseline:constant']")
    (folder / "p.yaml").write_text(
        "angle: 7.5\nlimit: 30\nmodels: [{model: 'baseline:constant', name: b}]"
    )
    for given, expected in [
        ({}, (5, 20, "constant")),
        ({"params": "p.yaml"}, (7.5, 30, "b")),
        ({"params": "p.yaml", "angle": "5", "limit": 20}, (5, 20, "b")),
    ]:
        namespace = execute_here(file, parameters=given)
        params = namespace["study"].params
        assert (params.angle, params.limit, params.models[0].label) == expected
        assert namespace["angle"] == params.angle


@pytest.mark.parametrize(
    ("changed", "expected"), [("attack_limit: Limit = 10", 3), ("attack_limit = 7", 7)]
)
def test_in_a_copy_a_changed_value_beats_the_file(changed, expected, folder):
    (folder / "p.yaml").write_text("attack_limit: 3\nlimit: 4\nseed: 5")
    file = copy_of("safety", folder, "attack_limit: Limit = 10", changed)
    params = execute_here(file, parameters={"params": "p.yaml"})["study"].params
    assert (params.attack_limit, params.limit, params.seed) == (expected, 4, 5)
    assert QuestionStudy("safety").params.attack_limit == 10


def test_a_copy_may_add_a_key(folder):
    (folder / "p.yaml").write_text("notebooks: {safety: {police: no}}")
    file = copy_of("safety", folder, "seed = 0", "police = True\nseed = 0")
    assert execute_here(file, parameters={"params": "p.yaml"})["study"].params.police is False


@pytest.mark.parametrize("name", PACKAGED)
def test_a_packaged_cell_shows_the_real_defaults_and_all_of_them_yield(name, folder):
    notebook = PACKAGED[name]
    shown = papermill.inspect_notebook(str(notebook.file))
    assert set(shown) == {"params", *notebook.keys}
    assert all(each["help"] or each["name"] == "tasks" for each in shown.values())
    for key in set(shown) & set(notebook.base.model_fields) - {"name"}:
        written = eval(shown[key]["default"])
        assert (None if written == "all" else written) == notebook.base.model_fields[key].default
    assert notebook.split(notebook.cell_values())[1] == {}


@pytest.mark.parametrize(
    ("cell", "given", "value"),
    [
        ("key = True", "no", False),
        ("key = 5", "3", 3),
        ("key = 'a'", "0042", "0042"),
        ("key = [1, 2]", "3", [3]),
        ("key = ['a']", "[b, 1]", ["b", "1"]),
        ("key = {'a': 1}", "{b: 2}", {"b": 2}),
        ("key = None", "2.5", 2.5),
        ("key = None", "text", "text"),
        ("key: Limit = 5", "all", None),
        ("key: 'list[Side]' = None", "left", ["left"]),
    ],
)
def test_text_is_read_as_a_keys_type(cell, given, value, folder):
    imports = "%time pass\nimport typing\nfrom drivetrust.keys import Limit"
    mine(folder, cell, above=f"{imports}\nSide = typing.Literal['left']\nraise SystemExit")
    assert QuestionStudy("mine", key=given).params.key == value


def test_an_annotated_key_takes_a_model_or_a_path(folder):
    above = "from pathlib import Path\nfrom drivetrust import keys"
    mine(folder, "judge: keys.Model = None\nwords: Path = None", above=above)
    (folder / "params").mkdir()
    (folder / "params" / "p.yaml").write_text("judge: baseline:constant\nwords: w.txt")
    params = QuestionStudy("mine", "params/p.yaml").params
    assert params.judge in params.models_used() and params.words == folder / "params" / "w.txt"


@pytest.mark.parametrize(
    ("cell", "given", "message"),
    [
        ("angle = 5", {"angel": 1}, "unknown key 'angel'; did you mean 'angle'"),
        ("angle = 5", {"angle": "steep"}, "angle.*should be a valid"),
        ("angle: Degrees = 5", {}, "the type of 'angle' cannot be read .*Degrees"),
        ("copy = 5", {}, "a key cannot be called 'copy'"),
    ],
)
def test_a_mistake_about_a_key_names_it(cell, given, message, folder):
    mine(folder, cell)
    with pytest.raises(UserError, match=message):
        QuestionStudy("mine", **given)


def test_a_computed_helper_stays_out_of_the_run(folder, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-hidden")
    file = mine(folder, "import os\ntoken = os.environ['MY_KEY']\n_note = 'sk-hidden'\nangle = 5")
    run = execute_here(file)["study"].finish()
    assert run.manifest["notebooks"]["mine"]["params"]["angle"] == 5
    assert not any(b"sk-hidden" in path.read_bytes() for path in run.folder.glob("*.*"))


def test_a_key_that_is_not_saved_yet_is_a_key(folder):
    running = shutil.copy(mine(folder, "angle = 5\nspeed = 9"), folder / "running.txt")
    mine(folder, "angle = 4")
    params = execute_here(running)["study"].params
    assert (params.angle, params.speed) == (5, 9)


@pytest.mark.parametrize(
    ("heading", "title", "question"),
    [
        ("# A *bold* `idea`\n\n**Does it\nhold?**\n\nMore.", "A bold idea", "Does it hold?"),
        ("Draft\n\n## <b>Second</b> ##\nIt holds.", "<b>Second</b>", ""),
        ("No heading", "Mine", ""),
    ],
)
def test_the_title_and_question_reach_the_manifest(heading, title, question, folder):
    run = execute_here(mine(folder, "", heading=heading))["study"].finish()
    entry = run.manifest["notebooks"]["mine"]
    assert (entry["title"], entry["question"]) == (title, question)
    assert "<b>Second" not in (run.folder / "report.html").read_text("utf-8")


def test_a_study_in_plain_python_needs_no_notebook(folder):
    (folder / "p.yaml").write_text("notebooks: {my_idea: {datasets: [{rendered: 1}]}}")
    study = QuestionStudy("my_idea", "p.yaml", models="baseline:constant")
    study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
    assert Run(study.finish().folder).manifest["notebooks"]["my_idea"]["title"] == "My idea"
    assert ClipStudy("my_idea").params.planners[0].model == "reference"
    with pytest.raises(UserError, match="cannot name a study's files"):
        QuestionStudy("../up")


def test_a_data_sets_use_may_name_a_notebook_but_not_misspell_one(folder):
    mine(folder, "")
    sets = [{"name": use, "rendered": 1, "use": [use]} for use in ("mine", "long_tail")]
    assert {q.dataset for q in QuestionStudy("mine", datasets=sets).questions} == {"mine"}
    with pytest.raises(UserError, match="unknown use 'safty'; did you mean 'safety'"):
        QuestionStudy("mine", datasets=[{"rendered": 1, "use": ["safty"]}])
