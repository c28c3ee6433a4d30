import functools
import gc
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run the models on a CUDA GPU")


def pytest_configure(config):
    # Most tests compare with float32 on a CPU, from which a GPU's shorter formats stray.
    if config.getoption("gpu"):
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(autouse=True)
def _float32_unless_told(request, monkeypatch):
    if request.config.getoption("gpu"):
        from drivetrust._models import HfSpec

        monkeypatch.setattr(HfSpec, "chosen_dtype", lambda s: s.dtype.replace("auto", "float32"))


def pytest_runtest_setup():
    # Unloading a model collects garbage, which would walk all that earlier tests have imported.
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """Real questions, frames and poses, whose licences keep them out of the repository."""
    folder = Path(os.environ.get("DRIVETRUST_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data: set DRIVETRUST_TEST_DATA to its folder")
    return folder


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Gives `hf:FOLDER` for an architecture of `tiny_models.BUILDERS`."""
    from tiny_models import save_tiny_model

    @functools.cache
    def saved(architecture):
        return f"hf:{save_tiny_model(architecture, tmp_path_factory.mktemp(architecture))}"

    return saved


@pytest.fixture
def sent(monkeypatch):
    """Every job that a model is given, cached or not."""
    from drivetrust._engine import Engine

    jobs, run = [], Engine.run

    def noting(engine, model, given, *arguments, **keywords):
        jobs.extend(given)
        return run(engine, model, given, *arguments, **keywords)

    monkeypatch.setattr(Engine, "run", noting)
    return jobs
