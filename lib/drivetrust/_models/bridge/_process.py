"""One child process: its pipes, its log, timeouts and shutdown."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import Future, wait
from pathlib import Path
from typing import IO, Any

from drivetrust._models.bridge import _guard
from drivetrust._models.bridge.child import serve, wire

_LOG_BYTES = 64_000
_SHOWN_CHARACTERS = 600
_SECONDS_TO_EXIT = 3
# They describe our environment. A kernel's MPLBACKEND breaks matplotlib in any other.
_OWN_VARIABLES = ("PYTHONHOME", "VIRTUAL_ENV", "MPLBACKEND", "__PYVENV_LAUNCHER__")


class ChildLostError(Exception):
    """The process crashed or hung. The message continues a sentence about it."""


def child_environment(interpreter: Path) -> dict[str, str]:
    variables = {key: value for key, value in os.environ.items() if key not in _OWN_VARIABLES}
    return variables | {
        "PATH": os.pathsep.join([str(interpreter.parent), *os.get_exec_path()]),
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
    }


class Process:
    def __init__(self, interpreter: Path) -> None:
        self._child = _start(
            [str(interpreter), serve.__file__],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=child_environment(interpreter),
        )
        guard = _start(
            [sys.executable, "-I", "-S", _guard.__file__, str(self._child.pid)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.kill = weakref.finalize(self, _end, self._child, guard)
        self._greeted = False
        self._log = bytearray()
        self._logger = threading.Thread(
            target=_keep_tail, args=(self._child.stderr, self._log), daemon=True
        )
        self._logger.start()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def exchange(self, method: str, arguments: object, keywords: object, timeout: float) -> Any:
        pieces = wire.pack((method, arguments, keywords, timeout))
        if self._greeted:
            self._log.clear()
        reply: Future[Any] = Future()
        # In a thread, since writing to a hung child blocks just as reading does.
        threading.Thread(target=self._send_and_receive, args=(pieces, reply), daemon=True).start()
        deadline = time.monotonic() + timeout
        try:
            # Its own children may hold the pipe open, so its death need not end the reading.
            while not wait([reply], 0.05).done and self.alive and time.monotonic() < deadline:
                pass
        except BaseException:
            self.kill()  # Its late reply would be taken for that of the next call.
            raise
        if reply.done() and not reply.exception():
            return reply.result()
        if reply.done():
            self._await_exit()
        outcome = f"gave no reply within {timeout:g} s" if self.alive else self._describe_exit()
        self.kill()
        self._logger.join(1)
        raise ChildLostError(outcome + _describe_log(self._log.decode(errors="replace")))

    def close(self) -> None:
        """Give the child a few seconds to exit by itself, and then kill it."""
        if self.kill.alive:
            _close(self._child.stdin)
            self._await_exit()
            self.kill()

    def _send_and_receive(self, pieces: list[Any], reply: Future[Any]) -> None:
        requests, replies = self._child.stdin, self._child.stdout
        assert requests and replies
        try:
            self._greeted = self._greeted or serve.GREETING in replies
            wire.send(requests, pieces)
            reply.set_result(wire.receive(replies))
        except Exception as error:
            reply.set_exception(error)

    def _await_exit(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(_SECONDS_TO_EXIT)

    def _describe_exit(self) -> str:
        code = self._child.returncode
        if code >= 0:
            return f"ended with exit status {code}"
        hint = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
        return f"was ended by signal {-code}{hint}"


def _start(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    # A group of its own can be killed whole, and is spared the terminal's Ctrl-C.
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


def _end(child: subprocess.Popen[bytes], guard: subprocess.Popen[bytes]) -> None:
    _guard.kill_family(child.pid)
    guard.kill()
    for process in (guard, child):
        process.wait()
    # Closing a pipe waits for its reader, which a descendant that left the group could hold up.
    pipes = (guard.stdin, child.stdin, child.stdout)
    with contextlib.suppress(RuntimeError):  # No thread starts while Python shuts down.
        threading.Thread(target=_close, args=pipes, daemon=True).start()


def _close(*pipes: IO[bytes] | None) -> None:
    for pipe in filter(None, pipes):
        with contextlib.suppress(OSError):
            pipe.close()


def _keep_tail(stream: IO[bytes], log: bytearray) -> None:
    with stream:
        while chunk := os.read(stream.fileno(), _LOG_BYTES):
            log += chunk
            del log[:-_LOG_BYTES]


def _describe_log(log: str) -> str:
    """Where faulthandler found the main thread, which it lists last, and what was printed."""
    printed, *dump = re.split(
        r"(?m)(?:Timeout \(\d[\d:.]*\)!$|Fatal Python error: )", log, maxsplit=1
    )
    places = re.findall(r'first\):\s+File "(.*)", (line \d+ in \S+)', "".join(dump))
    where = f", in {Path(places[-1][0]).name}, {places[-1][1]}" if places else ""
    tail = " ".join((printed if places else log).split())[-_SHOWN_CHARACTERS:]
    return where + (f"; its last output was: {tail}" if tail else "")
