from drivetrust.views import across  # noqa: F401
