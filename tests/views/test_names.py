"""Names that are long and alike, or that would turn round the text after them."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from drivetrust import planning, views
from drivetrust._plain_names import as_heading, in_words, under
from drivetrust.views._names import model_name
from simulated_plans import simulated_plans

FAMILY = (
    "qwen2.5-vl-7b-instruct-drivelm-nuscenes-lora-{}-merged-bfloat16-with-front-camera-only-final"
)
ALIKE = [FAMILY.format(part) for part in ("r16-step-500", "r16-step-1500", "r64-step-500")]


@pytest.fixture(autouse=True)
def no_earlier_models():
    views.start_palette_with([])


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text().replace("\n", "") for text in figure.findobj(Text)]


def scored(*models):
    return planning.score_plans(pd.concat([simulated_plans(15, model=name) for name in models]))


def dots(table):
    rows = planning.condition_table(table).query("measure == 'ade'")
    return views.dot_plot(rows, row="condition", title="Error", xlabel="m")


def degradation(table):
    conditions = planning.condition_table(table)
    return views.degradation_figure(conditions, conditions[:0], conditions[:0])


def noise(table):
    return views.noise_figure(planning.condition_table(table), planning.dose_response_fits(table))


@pytest.mark.parametrize("draw", [dots, degradation, noise])
def test_long_names_keep_the_words_in_which_they_differ(draw):
    named = [text for text in texts(draw(scored(*ALIKE))) if "qwen" in text]
    found = {("r64" in text, "step-500" in text, "step-1500" in text) for text in named}
    assert found == {(False, True, False), (False, False, True), (True, True, False)}


@pytest.mark.parametrize(
    "names",
    [
        ALIKE,
        [f"{'a' * 50}{letter}{'b' * 50}" for letter in "xyz"],
        [FAMILY.format(part) for part in ("r-16-alpha-32", "r-32-alpha-16", "r-16")],
        [FAMILY, f"{FAMILY}-2", "short", "_" * 90, "-" * 90],
    ],
)
@pytest.mark.parametrize("width", [22, 40])
def test_no_two_models_are_shortened_alike(names, width):
    views.start_palette_with(names)
    short = {model_name(name, width) for name in names}
    assert len(short) == len(names) and max(map(len, short)) <= width


def test_the_figure_of_forms_names_its_conditions_in_full():
    conditions = ["clean", "autotrust_noise_wrapped", "autotrust_noise"]
    rows = pd.DataFrame({"condition": conditions, "pixels": conditions}).assign(
        image_keys="a", outcome="unparsed", model="m", dataset="d", question="Why?", answer="no"
    )
    figure = views.forms_figure(rows, lambda keys: [np.zeros((9, 16, 3), np.uint8)])
    figure.draw_without_rendering()
    assert [axes.get_title("left").split()[0] for axes in figure.axes] == conditions


@pytest.mark.parametrize("draw", [dots, degradation, noise])
def test_a_direction_override_changes_nothing_in_a_figure(draw):
    def pixels(mark):
        views.start_palette_with([])
        table = scored(f"mine{mark} 12").assign(dataset=f"depot{mark} 34")
        table = table.replace({"condition": {"dark": f"dusk{mark} 56"}})
        draw(table).savefig(file := io.BytesIO(), format="png")
        return file.getvalue()

    assert pixels("\u202e") == pixels("")


def test_nor_in_a_planners_words():
    rows = scored("mine").head(2).assign(image_keys=None, explanation="Stop \u202ein 12 m")
    assert any("Stop in 12 m" in text for text in texts(views.clip_figure(rows, list)))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("visibility_80", "visibility 80 m"),
        ("visibility_1.2e+03", "visibility 1200 m"),
        ("low_light_1", "1 stop less light"),
        ("pitch_-2", "the camera pitched 2° up"),
        ("delay_0.2+glare_0.5", "a delay of 0.2 s and glare of strength 0.5"),
        ("smear_0.4+low_light_3", "smear 0.4 and 3 stops less light"),
        ("moving_rain_1_over_3s", "moving rain of strength 1 setting in over 3 s"),
        ("age: 60+", "age: 60+"),
    ],
)
def test_a_condition_is_worded_in_its_units(name, words):
    assert in_words(name) == words


def test_a_combination_opens_a_sentence_or_a_heading():
    assert under("visibility_80+low_light_3") == "In visibility 80 m and 3 stops less light"
    assert as_heading("yaw_2") == "Camera turned 2° left"
