from drivetrust.views._figures._training import lesson_figure, loss_figure  # noqa: F401
