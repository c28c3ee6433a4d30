from drivetrust.views import coverage_figure, forms_figure  # noqa: F401
