"""Imports the library once for a whole run, and forks each notebook's kernel from that.

multiprocessing's fork server would not do: its children run no exit handlers, on which Ray and
temporary folders rely. Only Linux forks safely after these imports.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, ClassVar

# None of these starts torch, whose threads and GPU would not survive a fork.
_IMPORTED = (
    *("ipykernel.kernelapp", "ipykernel.debugger", "drivetrust._study", "seaborn"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf"),
)
# Without the working folder, as in ipykernel's launcher: a user's file could hide a module.
_SERVE = f"import sys; del sys.path[0]; from {__name__} import serve; serve(int(sys.argv[1]))"


class ForkServer:
    running: ClassVar["ForkServer | None"] = None

    def __init__(self, connection: Connection, asking: ThreadPoolExecutor) -> None:
        self._connection, self._asking = connection, asking

    def start(self, arguments: Sequence[str], environment: Mapping[str, str]) -> "ForkedKernel":
        return ForkedKernel(self, self.ask((list(arguments), dict(environment))))

    def ask(self, message: object) -> Any:
        """In one thread of its own, so that not even Ctrl-C parts a question from its answer."""

        def exchange() -> Any:
            self._connection.send(message)
            return self._connection.recv()

        try:
            return self._asking.submit(exchange).result()
        except (EOFError, OSError):
            raise RuntimeError("the process that starts kernels has ended") from None


class ForkedKernel:
    """As much of a Popen as Jupyter uses. It sends signals to the process group itself."""

    stdin = stdout = stderr = None

    def __init__(self, server: ForkServer, pid: int) -> None:
        self._server, self.pid = server, pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        if self.returncode is None:
            try:
                self.returncode = self._server.ask(self.pid)
            except RuntimeError:
                self.returncode = -signal.SIGKILL  # A kernel ends with the server.
        return self.returncode

    def wait(self) -> int | None:
        while self.poll() is None:
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)


@contextmanager
def forking_kernels() -> Iterator[None]:
    """Enter it early: the server does its imports while this process does its own."""
    if sys.platform != "linux":
        yield
        return
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-c", _SERVE, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is for the runner to handle.
        )
    with process, Connection(ours.detach()) as connection, ThreadPoolExecutor(1) as asking:
        ForkServer.running = ForkServer(connection, asking)
        try:
            yield
        finally:
            ForkServer.running = None
            process.kill()


def serve(descriptor: int) -> None:
    """Answers arguments and an environment with a kernel's pid, and a pid with its exit status."""
    # What matplotlib and pandas would choose if they were imported inside a kernel.
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # Or the debugger's import warns.
    gc.disable()
    for name in _IMPORTED:
        import_module(name)
    import_module("pandas").set_option("display.max_columns", 20)
    # Collections then pass over all this, which also keeps its memory shared.
    gc.freeze()
    gc.set_threshold(10_000)  # At the usual 700, collecting takes a tenth of a cached study.
    gc.enable()
    with Connection(descriptor) as runner, suppress(EOFError, ConnectionError):
        while True:
            asked = runner.recv()
            if isinstance(asked, int):
                ended, status = os.waitpid(asked, os.WNOHANG)
                runner.send(os.waitstatus_to_exitcode(status) if ended else None)
            elif pid := os.fork():
                runner.send(pid)
            else:
                runner.close()
                _become_kernel(*asked)


def _become_kernel(arguments: list[str], environment: dict[str, str]) -> None:
    import numpy as np
    from ipykernel.kernelapp import IPKernelApp

    os.setsid()
    os.environ.update(environment)
    np.random.seed()  # Or else every notebook would draw the same unseeded numbers.
    sys.argv[1:] = arguments
    IPKernelApp.launch_instance(parent_handle=os.getppid())
    # ipykernel 7 hangs if it closes its output while this thread still answers the request to stop.
    if control := IPKernelApp.instance().control_thread:
        control.join(1)
    sys.exit()
