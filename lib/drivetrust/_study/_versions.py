"""The versions that a run's manifest records."""

import platform
from importlib import metadata

_RECORDED_PACKAGES = (
    *("drivetrust", "torch", "transformers", "openai", "numpy", "pandas", "scipy", "pillow"),
    "opencv-python-headless",
)


def package_versions() -> dict[str, str]:
    found = (next(iter(metadata.distributions(name=name)), None) for name in _RECORDED_PACKAGES)
    versions = {package.name.lower(): package.version for package in found if package}
    return {"python": platform.python_version(), **versions}
