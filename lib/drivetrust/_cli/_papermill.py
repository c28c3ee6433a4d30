"""Executes one notebook under the interpreter that is running now."""

import json
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.manager import AsyncKernelManager

from drivetrust._errors import UserError
from drivetrust._paths import write_atomically

_KERNEL = "drivetrust"
_QUIET = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
_USER_ERRORS = ("UserError", "StopRunError")


class _PatientManager(AsyncKernelManager):
    """After Ctrl-C, lets the kernel store the replies that are being paid for.

    Not at other times, since a kernel now and then misses the request to stop.
    """

    interrupted = False

    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        if self.interrupted:
            self.shutdown_wait_time = 60.0
        await super().shutdown_kernel(now, restart)


def _note_interruption(*_signal: object) -> None:
    _PatientManager.interrupted = True
    # The tasks that watched the kernel would report its end with a traceback.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    raise KeyboardInterrupt


def execute_notebook(source: Path, target: Path, parameters: Mapping[str, Any]) -> None:
    """To be called within `own_kernel`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            source,
            target,
            dict(parameters),
            kernel_name=_KERNEL,
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,
            start_timeout=300,
            kernel_manager_class=_PatientManager,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename in _USER_ERRORS:
            raise UserError(error.evalue) from None
        raise UserError(
            f"{source.name} failed with {error.ename}: {error.evalue}; "
            f"the traceback is in {target}."
        ) from None
    except RuntimeError as error:
        raise UserError(
            f"The kernel of {source.name} stopped ({error}), perhaps for lack of memory; "
            "run again to resume, with a smaller `batch_size`."
        ) from None
    finally:
        _name_usual_kernel(target)


@contextmanager
def own_kernel(environment: Mapping[str, str]) -> Iterator[None]:
    """A kernel named in a notebook, even `python3`, may belong to another environment."""
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = {
        "argv": [*launch, "--IPKernelApp.log_level=CRITICAL", "--HistoryManager.enabled=False"],
        "display_name": _KERNEL,
        "language": "python",
        "env": {**environment, **_QUIET},
    }
    before = os.environ.get("JUPYTER_PATH", "")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernels", _KERNEL, "kernel.json")
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(kernel), encoding="utf-8")
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, before]))
        handler = signal.signal(signal.SIGINT, _note_interruption)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            os.environ["JUPYTER_PATH"] = before


def _name_usual_kernel(notebook: Path) -> None:
    """So that JupyterLab opens the executed copy without asking for a kernel."""
    with suppress(OSError, ValueError):
        content = json.loads(notebook.read_bytes())
        content["metadata"]["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
        write_atomically(notebook, json.dumps(content, indent=1).encode())
