"""The child process: builds one object, and calls its methods until its input ends."""

from __future__ import annotations

import faulthandler
import importlib
import os
import sys
import traceback
import types
from pathlib import Path
from typing import IO, Any

GREETING = b"drivetrust bridge 1\n"
"""Whatever the environment prints while it starts comes before this, and is passed over."""


def main() -> None:
    requests, replies = _take_streams()
    faulthandler.enable()
    wire = _import_beside(Path(__file__).with_name("_wire.py"), "_drivetrust_bridge")
    replies.write(b"\n" + GREETING)
    replies.flush()
    served = None
    while True:
        try:
            method, arguments, keywords, timeout = wire.receive(requests)
        except EOFError:
            return
        # Written just before the parent gives up, so that it can say where the call hung.
        faulthandler.dump_traceback_later(0.9 * timeout)
        events: list[Any] = []
        try:
            if served is None:
                served, result = _build(*arguments), None
            else:
                result = getattr(served, method)(*arguments, **keywords)
            notes = list(getattr(served, "notes", ()))
            events += _take_events(served)
            reply = wire.pack({"result": result, "notes": notes, "events": events})
        except Exception as error:
            reply = wire.pack({"error": _describe(error), "events": events + _take_events(served)})
        faulthandler.cancel_dump_traceback_later()
        wire.send(replies, reply)


def _take_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep both pipes to ourselves: prints, even from C, go to the log, and `input()` fails."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _take_events(served: Any) -> list[Any]:
    return served.take_events() if hasattr(served, "take_events") else []


def _build(file: str, factory: str, arguments: dict[str, Any], paths: list[str]) -> Any:
    sys.path[:0] = paths
    return getattr(_import_beside(Path(file), "_drivetrust_model"), factory)(**arguments)


def _import_beside(file: Path, package: str) -> Any:
    """Import a file so that it can import its neighbours, but without its `__init__.py`."""
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = [str(file.parent)]
    return importlib.import_module(f"{package}.{file.stem}")


def _describe(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


if __name__ == "__main__":
    if sys.path[0] == str(Path(__file__).parent):
        del sys.path[0]  # Our files must not hide the model's.
    main()
