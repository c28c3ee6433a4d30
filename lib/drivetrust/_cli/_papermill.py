"""Executes one notebook under the interpreter that is running now."""

import asyncio
import json
import logging
import math
import os
import queue
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

from drivetrust._cli._fork_server import ForkServer
from drivetrust._engine import IN_FLIGHT, last_in_flight
from drivetrust._errors import UserError
from drivetrust._paths import write_atomically

_KERNEL = "drivetrust"
_LAUNCHER = [sys.executable, "-m", "ipykernel_launcher"]
_QUIET = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}


class _Provisioner(LocalProvisioner):
    """Forks the kernel, where there is a server for that."""

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        if not ForkServer.running:
            return await super().launch_kernel(cmd, **options)
        kernel: Any = ForkServer.running.start(cmd[len(_LAUNCHER) :], options["env"])
        self.process, self.pid, self.pgid = kernel, kernel.pid, kernel.pid
        return self.connection_info

    async def shutdown_requested(self, restart: bool = False) -> None:
        """Jupyter would look only ten times a second whether the kernel has ended."""
        deadline = time.monotonic() + 1
        while await self.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(0.01)


class _Client(AsyncKernelClient):
    def start_channels(self, *arguments: Any, **options: Any) -> None:
        # The kernel does not listen yet, and ZeroMQ would try again only after 100 to 200 ms.
        self.context.reconnect_ivl = 10
        super().start_channels(*arguments, **options)

    async def wait_for_ready(self, timeout: float = math.inf) -> None:  # type: ignore[override]
        """Jupyter would then listen 0.2 s more for stray output, which papermill ignores."""
        deadline = time.monotonic() + timeout
        while await self.is_alive() and time.monotonic() < deadline:
            self.kernel_info()
            with suppress(queue.Empty):
                await self.get_iopub_msg(timeout=0.1)
                return
        raise RuntimeError("it did not answer")


class _PatientManager(AsyncKernelManager):
    """After Ctrl-C, lets the kernel store the replies that are being paid for.

    Not at other times, since a kernel that was not forked now and then hangs as it ends.
    """

    interrupted = False
    client_factory = _Client

    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        if self.interrupted:
            self.shutdown_wait_time = 60.0
        await super().shutdown_kernel(now, restart)


def _note_interruption(*_signal: object) -> None:
    _PatientManager.interrupted = True
    # The tasks that watched the kernel would report its end with a traceback.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    raise KeyboardInterrupt


class NotebookError(UserError):
    """A notebook stopped at a mistake of the user's. `executed` is the notebook until then."""

    executed = b""


def execute_notebook(source: Path, target: Path, parameters: Mapping[str, Any]) -> None:
    """Write the executed notebook to `target`, unless it fails. Call it within `own_kernel`."""
    papermill = _import_papermill()
    failed = target.with_suffix(".failed.ipynb")
    with tempfile.TemporaryDirectory() as scratch:
        executed, in_flight = Path(scratch, "executed.ipynb"), Path(scratch, "in flight")
        processes: list[Any] = []

        class Manager(_PatientManager):
            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                self.provisioner = _Provisioner(kernel_spec=self.kernel_spec, parent=self)
                await super().start_kernel(env={**os.environ, IN_FLIGHT: str(in_flight)}, **options)
                processes.append(self.provisioner.process)

        try:
            papermill.execute_notebook(
                _literally(source),
                _literally(executed),
                dict(parameters),
                kernel_name=_KERNEL,
                language="python",
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=sys.stderr,
                start_timeout=300,
                kernel_manager_class=Manager,
            )
        except papermill.PapermillExecutionError as error:
            if error.traceback == UserError(error.evalue)._render_traceback_():
                stopped = NotebookError(error.evalue)
                stopped.executed = _with_usual_kernel(executed)
                raise stopped from None
            write_atomically(failed, _with_usual_kernel(executed))
            raise UserError(
                f"{source.name} failed with {error.ename}: {error.evalue}; "
                f"the traceback is in {failed}."
            ) from None
        except RuntimeError as error:
            status = processes[0].returncode if processes else None
            if status is None:
                raise UserError(f"The kernel of {source.name} failed ({error}).") from None
            raise UserError(
                _describe_death(source.name, status, last_in_flight(in_flight))
            ) from None
        write_atomically(target, _with_usual_kernel(executed))
        failed.unlink(missing_ok=True)


def _import_papermill() -> Any:
    """Without a parser that jsonschema would take a second to build, and no notebook needs."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    import papermill

    logging.getLogger("papermill").setLevel(logging.ERROR)
    return papermill


def _literally(path: Path) -> str:
    """papermill takes a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _describe_death(notebook: str, status: int, in_flight: tuple[str, str] | None) -> str:
    """Why a kernel died, from its exit status, which is minus the number of a signal."""
    activity, own_process = in_flight or ("no model was running", "")
    name = {-each.value: each.name for each in signal.Signals}.get(status)
    ending = f"exited with status {status}"
    if name:
        ending = f"was ended by {name} (signal {-status}, {signal.strsignal(-status)})"
    remedy = "The replies so far are kept, so run again to resume."
    if name == "SIGKILL":
        remedy = (
            "The system does that when memory runs out; run again to resume, with more memory or "
            "a smaller `batch_size`."
        )
    elif own_process and name not in ("SIGTERM", "SIGHUP"):  # Those two come from outside.
        remedy = (
            f"If the model is at fault, {own_process}: it then runs in a process of its own, "
            "where a crash does not stop the run."
        )
    return f"The kernel of {notebook} {ending} while {activity}. {remedy}"


@contextmanager
def own_kernel(environment: Mapping[str, str]) -> Iterator[None]:
    """A kernel named in a notebook, even `python3`, may belong to another environment."""
    launch = [*_LAUNCHER, "-f", "{connection_file}"]
    kernel = {
        "argv": [*launch, "--IPKernelApp.log_level=CRITICAL", "--HistoryManager.enabled=False"],
        "display_name": _KERNEL,
        "language": "python",
        # Jupyter takes these as templates.
        "env": {key: text.replace("$", "$$") for key, text in {**environment, **_QUIET}.items()},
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


def _with_usual_kernel(notebook: Path) -> bytes:
    """So that JupyterLab opens the executed copy without asking for a kernel."""
    content = json.loads(notebook.read_bytes())
    content["metadata"]["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    return json.dumps(content, indent=1).encode()
