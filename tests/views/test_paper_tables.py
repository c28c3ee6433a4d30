"""Tables for a paper: the LaTeX is compiled, and the Markdown is parsed."""

import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from drivetrust import QuestionStudy, Run, UserError, views
from drivetrust._cli import app
from question_files import sighted, write_questions
from small_runs import HOSTILE, fogbound, question_run

RELEASED_RUN = Path(__file__).parents[1] / "release" / "0.1.0" / "run"
CLASSES = ["{article}", "[twocolumn]{article}", "[12pt]{article}\\usepackage[T1]{fontenc}"]
NAMES = [
    HOSTILE,
    r"\end{tabular} \input{absent} \\ ^^5c # & % ~ {",
    "[3em] first",
    "* second",
    "(l) third",
    "a|b \\| `c` **d** _e_ ~~f~~ [g](h) &amp; <b> $i$ http://j.k",
    "line\n\nbreak\tand \x00\x1b[0m\x7f \u202eturned \ud83d",
    "क्या तस्वीर में कोई है? Кириллица 😀 ế þ « ą",
    "ΔADE ≤ 2° × σ², Zoë’s café — “so”…",
    "W" * 300,
]
RATES = pd.DataFrame({"model": ["mine", "yours"], "estimate": [0.615, 0.2], "n": 40}).assign(
    low=[0.55, 0.1], high=[0.676, 0.3], scenes=8, unit="drive", note=["", "tried_twice"]
)


def table(*arguments):
    return CliRunner().invoke(app, ["table", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def compiled(tmp_path):
    """From LaTeX to the text of its pages, once all of it has stayed within the margins."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext: install them as .ci/run does")

    def text_of(body, document_class=CLASSES[0]):
        start = rf"\documentclass{document_class}\usepackage{{array,booktabs,graphicx}}"
        source = f"{start}\n\\begin{{document}}\n{body}\\end{{document}}\n"
        (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
        options = {"cwd": tmp_path, "capture_output": True, "encoding": "utf-8"}
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, errors="replace", **options)
        assert done.returncode == 0, done.stdout[-2000:]
        log = (tmp_path / "paper.log").read_text(errors="replace")
        assert re.findall("Overfull.*|Float too large.*|Missing character.*", log) == []
        return subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], **options).stdout

    return text_of


def parsed(markdown):
    """The tags that it makes, and the text of each row's cells."""
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    rows = re.findall("<tr>(.*?)</tr>", page, re.DOTALL)
    cells = [list(map(unescape, re.findall("<t[dh][^>]*>(.*?)</t[dh]>", row))) for row in rows]
    return set(re.findall(r"<(\w+)", page)), cells


def test_latex_has_the_title_the_intervals_and_the_notes(compiled):
    source = views.latex_table(RATES, "Accuracy & more", percent=True)
    assert all(rule in source for rule in (r"\toprule", r"\midrule", r"\bottomrule"))
    text = " ".join(compiled(source).split())
    assert "Table 1: Accuracy & more" in text and "mine 61.5% (55.0 to 67.6) 40 8" in text
    assert "95% intervals, clustered by drive" in text and "twice" in text


@pytest.mark.parametrize("document_class", CLASSES)
def test_no_name_breaks_latex_in_a_cell_a_heading_a_title_or_a_note(compiled, document_class):
    def everywhere(name):
        columns = pd.Index([name, "estimate", "unit", "note"], dtype=object)
        frame = pd.DataFrame([[name, 1.0, name, name]] * 2, columns=columns, dtype=object)
        return views.latex_table(frame, name)

    text = compiled("\\clearpage\n".join(map(everywhere, NAMES[:6] + NAMES[7:])), document_class)
    assert f"Table {len(NAMES) - 1}:" in text


def test_latex_prints_signs_as_they_were_written(compiled):
    names = [r"\input{absent} # & % $", "[3em] <a> |b| --c", "* second", "(l) third", "ΔADE × σ"]
    unruly = "line\n\nbreak \x00\x7f\u202eturned"
    text = compiled(views.latex_table(pd.DataFrame({"name": [*names, unruly]}), "Names"))
    text = text.replace("\N{INCREMENT}", "Δ")
    assert [line.strip() for line in text.splitlines() if line.strip()][2:8] == [
        *names,
        "line break turned",
    ]


def test_other_scripts_are_named_and_told_apart_and_stay_in_the_source(compiled):
    names = ["模型一", "模型二", "نموذج جديد", "model 😀"]
    source = views.latex_table(pd.DataFrame({"model": names}), "Models")
    assert all(name.removeprefix("model ") in source for name in names)
    text = " ".join(compiled(source).split())
    assert "[CJK text 1] [CJK text 2] [Arabic text] model [U+1F600]" in text
    assert "stand for text that pdfLaTeX cannot set" in text
    assert "pdfLaTeX" not in views.latex_table(RATES, "Café")


@pytest.mark.parametrize("document_class", CLASSES[1:])
def test_a_wide_and_long_table_is_continued_with_every_cell_beside_its_name(
    compiled, document_class
):
    frame = pd.DataFrame(
        {"model": f"m{row}", **{f"rate_{n}": f"{row}x{n} (10.5 to 20.5)" for n in range(16)}}
        for row in range(400)
    )
    source = views.latex_table(frame, "Large")
    assert source.count(r"\begin{table*}") > 20
    text = compiled(source + views.latex_table(RATES, "Next"), document_class)
    assert "Table 1: Large (continued)" in text and "Table 2: Next" in text
    found = {
        (name, cell)
        for name, rest in re.findall(r"(?m)^\s*m(\d+) (.*)", text)
        for cell in re.findall(r"\d+x\d+", rest)
    }
    assert found == {(str(row), f"{row}x{n}") for row in range(400) for n in range(16)}


def test_long_replies_many_notes_and_no_rows_fit_too(compiled):
    replies = pd.DataFrame({f"reply {n}": ["and so on " * 900] * 7 for n in range(9)})
    notes = RATES.sample(90, replace=True, random_state=0)
    notes["note"] = [f"the note {n} is about as long as a line of the page is" for n in range(90)]
    tables = [replies, notes, RATES[:0], pd.DataFrame()]
    text = compiled("\\clearpage\n".join(views.latex_table(t, "T") for t in tables))
    assert "characters" in text and "the note 89" in " ".join(text.split())
    assert text.count("Nothing to show.") == 2


def test_markdown_keeps_every_name_as_text():
    names = [*NAMES[:6], *NAMES[7:], "_a_b_ c__", "\\"]
    frame = pd.DataFrame({"model": names, "<i>|": range(len(names))})
    tags, [heading, *rows] = parsed(views.markdown_table(frame, "*a* <b>\n# c"))
    assert tags == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert heading == ["model", "<i>|"]
    assert rows == [[name, str(number)] for number, name in enumerate(names)]


@pytest.mark.parametrize("measure", ["# a", "- a", "1. a", "> a", "``` a"])
def test_a_note_of_markdown_starts_no_block(measure):
    frame = RATES.assign(measure=["b", measure], unit="scene").drop(columns=["low", "high"])
    tags, _ = parsed(text := views.markdown_table(frame, "T"))
    assert "twice" in text.splitlines()[-1]
    assert tags == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.fixture
def run(tmp_path):
    models = [{"model": fogbound, "name": HOSTILE}, sighted]
    return question_run(tmp_path / "run", write_questions(tmp_path / "data"), models).folder


def test_the_command_lists_a_runs_tables_and_gives_each(run, compiled):
    listed = dict(line.split(maxsplit=1) for line in table(run).stdout.splitlines())
    assert list(listed) == ["scorecard", "robustness_accuracy"]
    assert listed["robustness_accuracy"] == "Accuracy by condition"
    _, rows = parsed(table(run, "robustness_accuracy").stdout)
    assert [HOSTILE, "clean"] in [row[:2] for row in rows] and rows[1][2].startswith("100.0% (")
    source = "".join(table(run, name, "--format", "latex").stdout for name in listed)
    assert r"\label{tab:robustness_accuracy}" in source
    text = compiled(source)
    assert "Table 1: Scorecard" in text and "Table 2: Accuracy by condition" in text


def test_the_scorecard_has_a_row_for_each_verdict(run):
    _, [heading, *rows] = parsed(table(run, "scorecard").stdout)
    shown, card = pd.DataFrame(rows, columns=heading), Run(run).scorecard()
    assert list(shown["model"]) == list(card["model"])
    assert list(shown["verdict"].str.split().str[0]) == list(card["verdict"])
    fog = shown.set_index(["model", "check"]).loc[HOSTILE, "Heavy fog: right answers"]
    assert fog["dimension"] == "Robustness" and fog["difference"].startswith("-66.7 points (")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("robustness_acuracy", "mean 'robustness_accuracy'"), ("robustness_trials", "Run.table")],
)
def test_another_name_gets_its_remedy(run, name, remedy):
    with pytest.raises(UserError, match=remedy):
        table(run, name)


def test_the_last_releases_tables_compile(tmp_path, compiled):
    run = shutil.copytree(RELEASED_RUN, tmp_path / "run")
    names = [line.split()[0] for line in table(run).stdout.splitlines()]
    sources = [table(run, name, "--format", "latex").stdout for name in names]
    assert len(names) > 1 and f"Table {len(names)}:" in compiled("\\clearpage\n".join(sources))


@pytest.mark.parametrize("form", ["markdown", "latex"])
def test_secrets_are_masked_unless_asked_for_and_rendered_scenes_are_named(tmp_path, form):
    file = write_questions(tmp_path / "data", scenes=1)
    pd.read_csv(file).assign(secret="Zebedee Quux").to_csv(file, index=False)
    models, datasets = [lambda images, prompt: "It is Zebedee Quux"], [file, {"rendered": 1}]
    study = QuestionStudy("mine", out=tmp_path / "run", models=models, datasets=datasets)
    scored = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "clean")
    study.rows("trials", scored)
    study.table("replies", scored[["reply"]], "Replies")
    arguments = study.finish().folder, "mine_replies", "--format", form
    text = table(*arguments).stdout
    assert "It is" in text and "Zebedee" not in text and "say little about real roads" in text
    assert "Zebedee Quux" in table(*arguments, "--unmasked").stdout
