"""A frame with the annotations that questions are made from."""

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from drivetrust._sources import View
from drivetrust.views._style import new_figure

_CLEAR, _DOUBTFUL = "#00e0a0", "#ffb000"


def sightings_figure(view: View) -> Figure:
    title = "Clear objects (thick, with their distance) and doubtful ones (thin)"
    figure = new_figure(8, 4.9, title)
    axes = figure.subplots()
    axes.imshow(view.image.load())
    axes.set_axis_off()
    for seen in view.sightings:
        left, top, right, bottom = seen.box
        colour, line = (_CLEAR, 1.2) if seen.clear else (_DOUBTFUL, 0.5)
        axes.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, lw=line)
        )
        if seen.clear:
            axes.text(
                (left + right) / 2,
                top - 6,
                f"{seen.distance:.0f} m",
                ha="center",
                va="bottom",
                size=7,
                color="white",
                clip_on=True,
                bbox={"facecolor": "black", "alpha": 0.6, "pad": 1, "lw": 0},
            )
    return figure
