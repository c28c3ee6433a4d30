"""Conversations and preference pairs in TRL's vision formats, as Parquet with embedded pictures."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from drivetrust._hashing import digest, file_checksum

CONVERSATIONS, PREFERENCES, CARD = "conversations.parquet", "preferences.parquet", "README.md"

_BYTES_AT_ONCE = 2**24
_PART = pa.struct({"type": pa.string(), "text": pa.string()})
_TURNS = pa.list_(pa.struct({"role": pa.string(), "content": pa.list_(_PART)}))
_IMAGES = pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()}))
_ORIGIN = {
    **dict.fromkeys(["model", "notebook", "dataset", "scene", "item", "condition"], pa.string()),
    "outcome": pa.string(),
    "right_when_clean": pa.bool_(),
}
# From this, `datasets` knows to decode the column as a list of images.
_FEATURES = {"huggingface": json.dumps({"info": {"features": {"images": [{"_type": "Image"}]}}})}
# `datasets` caches a folder by its name and these settings alone. Without the checksums, it would
# load an earlier export's rows in place of these.
_CARD = f"""\
---
configs:
- config_name: conversations
  data_files: {CONVERSATIONS}
  description: SHA-256 {{}}
  default: true
- config_name: preferences
  data_files: {PREFERENCES}
  description: SHA-256 {{}}
---

Failures of a driving model, exported by drivetrust. Load them with
`datasets.load_dataset(FOLDER, "conversations")` or `"preferences"`.
"""


class _Table:
    """Holds only a few megabytes of pictures at a time."""

    def __init__(self, path: Path, turns: Sequence[str]) -> None:
        columns = {"images": _IMAGES, **dict.fromkeys(turns, _TURNS), **_ORIGIN}
        self._schema = pa.schema(columns, metadata=_FEATURES)
        # With room in the dictionary, neighbouring rows store their common picture once.
        self._writer = pq.ParquetWriter(
            path, self._schema, dictionary_pagesize_limit=2 * _BYTES_AT_ONCE
        )
        self._waiting: list[dict[str, Any]] = []
        self._bytes = 0
        self.written: set[str] = set()

    def add(self, identity: str, row: dict[str, Any]) -> bool:
        """Whether it was new. Several notebooks or models may have asked the very same."""
        if identity in self.written:
            return False
        self.written.add(identity)
        self._waiting.append(row)
        self._bytes += sum(len(image["bytes"]) for image in row["images"])
        if self._bytes > _BYTES_AT_ONCE:
            self._flush()
        return True

    def close(self) -> None:
        with self._writer:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.Table.from_pylist(self._waiting, self._schema))
        self._waiting, self._bytes = [], 0


class TrainingFiles:
    """Writes both files into a folder, in a `with` block. `reply` words each right `{answer}`."""

    def __init__(self, folder: Path, reply: str) -> None:
        self._folder, self._reply = folder, reply
        self._conversations = _Table(folder / CONVERSATIONS, ["messages"])
        self._preferences = _Table(folder / PREFERENCES, ["prompt", "chosen", "rejected"])
        self.answers: Counter[tuple[str, str]] = Counter()
        """How many conversations have each kind of question and right answer."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._conversations.close()
        self._preferences.close()
        if error is None:
            sums = (file_checksum(self._folder / name) for name in (CONVERSATIONS, PREFERENCES))
            (self._folder / CARD).write_text(_CARD.format(*sums), encoding="utf-8")

    @property
    def pairs(self) -> int:
        return len(self._preferences.written)

    def add(self, row: Mapping[Any, Any], pngs: Sequence[bytes]) -> None:
        """A conversation for a row of `select_failures`, and for a failure also a pair."""
        prompt = [_turn("system", row["system"])] if row["system"] else []
        prompt.append(_turn("user", row["prompt"], len(pngs)))
        right = [_turn("assistant", self._reply.replace("{answer}", row["right_reply"]))]
        shared = {
            **{name: row.get(name) for name in _ORIGIN},
            "notebook": row["dimension"],
            "images": [{"bytes": png, "path": None} for png in pngs],
        }
        identity = digest(row["image_keys"], prompt, right)
        if self._conversations.add(identity, {**shared, "messages": prompt + right}):
            self.answers[row["kind"], row["right_reply"]] += 1
        if row["is_failure"]:
            wrong = [_turn("assistant", row["reply"].strip())]
            pair = {"prompt": prompt, "chosen": right, "rejected": wrong}
            self._preferences.add(digest(identity, wrong), shared | pair)


def _turn(role: str, text: str, images: int = 0) -> dict[str, Any]:
    return {
        "role": role,
        "content": [*[{"type": "image"}] * images, {"type": "text", "text": text}],
    }
