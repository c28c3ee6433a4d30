from drivetrust.views import gap_figure  # noqa: F401
