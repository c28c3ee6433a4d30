from drivetrust.views import attack_figure as perturbation_figure  # noqa: F401
from drivetrust.views import budget_figure  # noqa: F401
from drivetrust.views import lost_answers_figure as loss_figure  # noqa: F401
