"""Figures, and tables laid out for reading.

A figure function takes tables and returns a matplotlib Figure, which `study.figure` shows and
keeps. Most return None when their tables hold nothing to draw, and `study.figure` accepts that.

Figures follow your matplotlib settings, and leave them as they were:

    with matplotlib.rc_context({"font.size": 12, "font.family": "serif", "axes.grid": False}):
        figure = views.radar_figure(results, 2)

A style sheet or `seaborn.set_theme` works too. A figure's size and marks grow with `font.size`, and
`axes.prop_cycle` colours the models. Text is never read as mathematics or TeX. To ask for a value
that is matplotlib's own default, such as no grid, name it in `rc_context` as above: assigning it
to `rcParams` changes nothing that could be noticed.
"""

from drivetrust.views._figure_data import Sources
from drivetrust.views._figures import (
    attack_figure,
    balanced_accuracy_figure,
    breakdown_figure,
    budget_figure,
    clip_figure,
    conditions_figure,
    constants_figure,
    coverage_figure,
    curves_figure,
    degradation_figure,
    dot_plot,
    envelope_figure,
    fits_figure,
    flip_figure,
    forms_figure,
    gap_figure,
    gap_table,
    groups_figure,
    limits_figure,
    lost_answers_figure,
    measures_figure,
    noise_figure,
    overview_figure,
    radar_figure,
    reliability_diagram,
    roc_figure,
    rounding_figure,
    scenario_figure,
    scenario_flips_figure,
    sequence_figure,
    severity_figure,
    tradeoff_figure,
)
from drivetrust.views._paper import latex_table, markdown_table
from drivetrust.views._tables import across

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.views._cards import show_samples as show_samples
from drivetrust.views._comparison import comparison_text as comparison_text
from drivetrust.views._display import (
    show_dialogue as show_dialogue,
    show_png as show_png,
    show_saved as show_saved,
    show_table as show_table,
    show_text as show_text,
    showing_nothing as showing_nothing,
)
from drivetrust.views._figures import (
    boxes_figure as boxes_figure,
    lesson_figure as lesson_figure,
    loss_figure as loss_figure,
    sightings_figure as sightings_figure,
)
from drivetrust.views._headlines import scorecard_text as scorecard_text
from drivetrust.views._inspector import (
    Answered as Answered,
    Change as Change,
    Inspector as Inspector,
)
from drivetrust.views._notices import rendered_sets as rendered_sets
from drivetrust.views._paper import summary_text as summary_text, summary_titles as summary_titles
from drivetrust.views._report import write_report as write_report
from drivetrust.views._style import (
    figure_files as figure_files,
    start_palette_with as start_palette_with,
)
from drivetrust.views._video import (
    film as film,
    reel_key as reel_key,
    show_video as show_video,
    shown_texts as shown_texts,
)

__all__ = [
    "Sources",
    "across",
    "attack_figure",
    "balanced_accuracy_figure",
    "breakdown_figure",
    "budget_figure",
    "clip_figure",
    "conditions_figure",
    "constants_figure",
    "coverage_figure",
    "curves_figure",
    "degradation_figure",
    "dot_plot",
    "envelope_figure",
    "fits_figure",
    "flip_figure",
    "forms_figure",
    "gap_figure",
    "gap_table",
    "groups_figure",
    "latex_table",
    "limits_figure",
    "lost_answers_figure",
    "markdown_table",
    "measures_figure",
    "noise_figure",
    "overview_figure",
    "radar_figure",
    "reliability_diagram",
    "roc_figure",
    "rounding_figure",
    "scenario_figure",
    "scenario_flips_figure",
    "sequence_figure",
    "severity_figure",
    "tradeoff_figure",
]
