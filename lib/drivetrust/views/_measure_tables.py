from drivetrust.views._display import show_dialogue, show_measures  # noqa: F401
from drivetrust.views._tables import restricted  # noqa: F401
