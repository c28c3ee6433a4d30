"""Messages between two Pythons: JSON, followed by the raw bytes of its arrays.

Pickle would tie both ends to the same versions of Python, NumPy and drivetrust.
"""

from __future__ import annotations

import dataclasses
import json
import os
import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import IO, Any

import numpy as np
from PIL import Image

_LENGTH = struct.Struct("<Q")


def pack(message: object) -> list[Any]:
    """The pieces to write. A value that cannot cross raises TypeError before any is written."""
    arrays: list[np.ndarray] = []
    body = _encode(message, arrays)
    header = json.dumps([body, [(array.dtype.str, array.shape) for array in arrays]]).encode()
    return [_LENGTH.pack(len(header)), header, *map(_raw, arrays)]


def send(stream: IO[bytes], pieces: list[Any]) -> None:
    for piece in pieces:
        stream.write(piece)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """Raises EOFError if the other end has gone."""
    (length,) = _LENGTH.unpack(_fill(stream, bytearray(_LENGTH.size)))
    body, layouts = json.loads(_fill(stream, bytearray(length)))
    arrays = [np.empty(shape, dtype) for dtype, shape in layouts]
    for array in arrays:
        _fill(stream, _raw(array))
    return _decode(body, arrays)


def _raw(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _fill(stream: Any, buffer: Any) -> Any:
    if stream.readinto(buffer) < len(buffer):
        raise EOFError
    return buffer


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (list, tuple)):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, [_encode(part, arrays) for part in value]]
    if isinstance(value, Mapping):
        return ["dict", _encode(list(value.items()), arrays)]
    if isinstance(value, bytes):
        return ["bytes", _encode(np.frombuffer(value, np.uint8), arrays)]
    if isinstance(value, Image.Image):
        return ["image", _encode(np.asarray(value.convert("RGB")), arrays)]
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return ["record", _encode((type(value).__name__, fields), arrays)]
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        value = (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if hasattr(value, "tolist"):
        return _encode(value.tolist(), arrays)
    raise TypeError(
        f"a {type(value).__name__} cannot pass between interpreters; use text, numbers, lists, "
        "dicts and arrays."
    )


def _decode(value: Any, arrays: list[np.ndarray]) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "array":
        return arrays[content]
    if kind in ("list", "tuple"):
        parts = [_decode(part, arrays) for part in content]
        return parts if kind == "list" else tuple(parts)
    return _REBUILD[kind](_decode(content, arrays))


@lru_cache(maxsize=64)
def _record_type(name: str, fields: tuple[str, ...]) -> type:
    return dataclasses.make_dataclass(name, fields, frozen=True)


_REBUILD: dict[str, Any] = {
    "dict": dict,
    "bytes": lambda array: array.tobytes(),
    "image": Image.fromarray,
    "record": lambda named: _record_type(named[0], tuple(named[1]))(**named[1]),
}
