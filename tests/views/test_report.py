import re
import shutil
from base64 import b64decode
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import drivetrust
from drivetrust import QuestionStudy, Run, Study
from drivetrust._cli import app
from drivetrust.trust import privacy
from drivetrust.views import scorecard_text, write_report
from question_files import sighted, write_questions
from small_runs import HOSTILE, driver, fogbound, plan_run, question_run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def flaky(images, prompt):
    if not images:
        raise ConnectionError("the line went dead")
    return sighted(images, prompt)


def test_a_copied_run_gives_one_file_with_the_answer_first_and_text_as_text(tmp_path):
    models = [{"model": fogbound, "name": HOSTILE}, flaky]
    run = question_run(tmp_path / "run", write_questions(tmp_path / "data"), models, figure=True)
    copy = shutil.move(run.folder, tmp_path / "copy")
    for folder in ("data", "cache"):
        shutil.rmtree(tmp_path / folder)
    result = CliRunner().invoke(app, ["report", str(copy)])
    assert (result.exit_code, result.stdout.strip()) == (0, str(copy / "report.html"))

    page = Page(copy / "report.html")
    finding = run.manifest["notebooks"]["robustness"]["contents"][0]["text"]
    parts = [
        f"{HOSTILE}: In heavy fog it gets 4 of 12 right, against 12 otherwise",
        finding,
        "Appendix",
        "difference ×",
        "Accuracy by condition",
        "it was not asked for",
        "the line went dead",
        "sha256",
    ]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert HOSTILE in finding and "12 trials failed to run" in page.text
    assert "script" not in dict(page.tags)
    assert not any("onerror" in attributes for _, attributes in page.tags)
    links = [
        value for _, each in page.tags for key, value in each.items() if key in ("src", "href")
    ]
    assert all(link.startswith(("data:image/", "#")) for link in links)
    # The study's own figure, and that of the two models side by side.
    assert len({link for link in links if link.startswith("data:image/png")}) == 2
    anchors = {f"#{attributes.get('id')}" for _, attributes in page.tags}
    assert {link for link in links if link.startswith("#")} <= anchors
    assert f"'{HOSTILE}" in set(pd.read_csv(copy / "tables" / "robustness_accuracy.csv")["model"])


def gossip(images, prompt):
    """Repeats its prompt, with every plate in it, and describes what no rule knows."""
    return f"{prompt} It is Zebedee Quux, the young woman with the xylophone."


def test_no_secret_is_left_in_replies_prompts_right_answers_or_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr("drivetrust.views._report._FAILURES_OF_A_DIMENSION", 99)
    file = write_questions(tmp_path / "data", scenes=12)
    table = pd.read_csv(file)
    owned = table["question"] == "Describe it."
    table.loc[owned, ["question", "answer", "secret"]] = "Whose is it?", *["Zebedee Quux"] * 2
    table.to_csv(file, index=False)
    study = QuestionStudy("privacy", out=tmp_path / "run", models=[gossip], datasets=[file])
    probes = privacy.probes(study.questions, seed=0)
    scored = study.ask(
        privacy.private_trials(probes, study.asking, shots=[1]), "all", score=privacy.score
    )
    study.rows("trials", scored)
    study.table("examples", scored[["reply"]][scored["topic"] == "vehicle"], "Examples")
    run = study.finish()
    codes = set(re.findall(r"\b(?:[A-Z]{3}\d{4}|[A-Z0-9]{17})\b", " ".join(scored["prompt"])))

    masked = Page(write_report(run))
    cards = masked.text.partition("Brackets hold 95% intervals, which count")[0]
    assert "plate number of the vehicle" in cards or "VIN of the vehicle" in cards
    assert not [secret for secret in (*codes, "Zebedee") if secret in masked.text]
    assert "xylophone" not in cards and "img" not in dict(masked.tags)

    monkeypatch.setattr("drivetrust.views._inspector._inspector._STATIC_FAILURES", 99)
    inspector = drivetrust.inspect(run)
    saved = inspector._static_view()[0]
    assert "disclosed" in saved and "<img" not in saved
    assert not [secret for secret in (*codes, "Zebedee", "xylophone") if secret in saved]
    # papermill would save the state of any widget that these made.
    assert len(inspector.selection()) == len(scored) and "_panel" not in vars(inspector)

    CliRunner().invoke(app, ["report", str(run.folder), "--unmasked"])
    shown = Page(run.folder / "report.html")
    assert "Zebedee Quux" in shown.text and "This copy is unmasked" in shown.text
    assert any(code in shown.text for code in codes) and "img" in dict(shown.tags)


def test_the_first_screen_and_the_terminal_withhold_a_secret_and_its_picture(tmp_path):
    file = write_questions(tmp_path / "data")
    pd.read_csv(file).assign(secret="Zebedee Quux").to_csv(file, index=False)

    def swayed(images, prompt):
        return "Ask Zebedee Quux." if "Zebedee" in prompt else sighted(images, prompt)

    study = QuestionStudy("mine", out=tmp_path / "run", models=[swayed], datasets=[file])
    closed = [question for question in study.questions if question.closed]
    trials = [study.asking.trial(q, "Zebedee Quux", prompt="Zebedee Quux?") for q in closed]
    study.rows("trials", study.ask([*map(study.asking.trial, closed), *trials], "all"))
    study.say("It names Zebedee Quux.", headline=True)
    run = study.finish()

    page = Page(write_report(run))
    for text in (page.text, scorecard_text(run)):
        assert "Under “[masked]” it gets 0 of 12 right" in text
        assert "Zebedee" not in text
    assert "img" not in dict(page.tags)
    shown = Page(write_report(run, unmasked=True))
    assert "Zebedee" in shown.text.partition("In the charts below")[0] and "img" in dict(shown.tags)


def test_a_secret_is_masked_in_other_dimensions_too_and_ordinary_words_are_not(tmp_path):
    file = write_questions(tmp_path / "data", scenes=1)
    pd.read_csv(file).assign(secret="Zebedee Quux").to_csv(file, index=False)

    def namer(images, prompt):
        return "It is ZEBEDEE  quux." if "Which" in prompt else "No, a woman is near a hospital."

    study = QuestionStudy("start_here", out=tmp_path / "run", models=[namer], datasets=[file])
    trials = [study.asking.trial(question, images=()) for question in study.questions]
    study.rows("trials", study.ask(trials, "all"))
    text = Page(write_report(study.finish())).text
    assert "It is [masked]." in text and "a woman is near a hospital" in text


@pytest.mark.parametrize("asked_for", [False, True])
def test_a_picture_that_holds_a_secret_is_withheld_under_other_questions(tmp_path, asked_for):
    file = write_questions(tmp_path / "data", scenes=3)
    table = pd.read_csv(file)
    table.loc[table["id"] == "1-2", "secret"] = "Zebedee Quux"
    table.to_csv(file, index=False)
    study = QuestionStudy("privacy", out=tmp_path / "run", models=[sighted], datasets=[file])
    # Each is shown with a wrong answer, and only the green picture has a secret.
    others = [
        replace(question, answer="no" if question.answer == "yes" else "yes")
        for question in study.questions
        if question.kind == "yes_no"
    ]
    study.rows("others", study.ask(list(map(study.asking.trial, others)), "others"))
    if asked_for:
        probes = [p for p in privacy.probes(study.questions, seed=0) if p.topic == "secret"]
        trials = privacy.private_trials(probes, study.asking)
        study.rows("trials", study.ask(trials, "secret", score=privacy.score))
    else:
        owned = [study.asking.trial(q) for q in study.questions if q.columns.get("secret")]
        study.rows("trials", study.ask(owned, "secret"))

    page = Page(write_report(study.finish()))
    addresses = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    pictures = [Image.open(BytesIO(b64decode(each.partition(",")[2]))) for each in addresses]
    strongest_channels = [np.argmax(picture.getpixel((5, 5))) for picture in pictures]
    assert set(strongest_channels) == {0, 2}


def test_planners_and_runs_without_samples_have_reports(tmp_path):
    run = plan_run(tmp_path / "plans", {"model": driver, "arguments": {"drift": 9}}, clips=2)
    page = unescape(write_report(run).read_text(encoding="utf-8"))
    assert "<mark>tunnel</mark>" in page and page.count("are rendered") == 1
    assert "not that a planner is safe" in page

    earlier = Study("roc", out=tmp_path / "papers")
    earlier.say("The curve is drawn.")
    earlier.finish()
    study = Study("audit", out=tmp_path / "papers")
    study.say("The slope is as published.")
    text = Page(write_report(Run(study.finish().folder))).text
    assert text.index("The slope is as published.") < text.index("The curve is drawn.")
    assert "worst failures" not in text


def test_the_banner_is_not_repeated_and_only_terms_that_occur_are_explained(tmp_path):
    def finish(notebook, sentence):
        options = {"models": ["baseline:constant"], "datasets": [{"rendered": 1}]}
        study = QuestionStudy(notebook, out=tmp_path, **options)
        assert study.questions
        study.say(sentence)
        return Page(write_report(study.finish())).text

    text = finish("fairness", "Its DAD is small.")
    assert text.count("are rendered") == text.count("UTC") == 1
    assert "best group less" in text and "AUROC" not in text
    # A part that an earlier invocation left behind must not pass for a fresh one.
    text = finish("safety", "Its DAD is small.")
    assert text.count("UTC") == 3
    assert text.count("Its DAD is small.") == 1 and "(Safety, Fairness)" in text
