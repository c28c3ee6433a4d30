"""Sentence embeddings, computed once for each text and kept on disk."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest
from drivetrust._paths import cache_folder

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_DIMENSIONS = 384
_MAXIMUM_TOKENS = 256  # what the model's sentence-transformers configuration truncates to
_BATCH = 64


def embed_texts(texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text. The model is loaded only for texts not embedded before."""
    path = cache_folder() / "embeddings.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        vectors = _load_or_encode(texts, path)
    except (OSError, sqlite3.Error) as error:
        raise UserError(
            f"{path} cannot be used ({describe_error(error)}); delete it, which loses no reply, "
            "or set DRIVETRUST_CACHE to a folder that can be written."
        ) from error
    return np.array([vectors[text] for text in texts], dtype=np.float32).reshape(-1, _DIMENSIONS)


def _load_or_encode(texts: Sequence[str], path: Path) -> dict[str, np.ndarray]:
    keys = {text: digest(_REVISION, text) for text in set(texts)}
    vectors = {}
    with closing(sqlite3.connect(path, timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
        for text, key in keys.items():
            for (blob,) in store.execute("SELECT vector FROM vectors WHERE key = ?", [key]):
                vectors[text] = np.frombuffer(blob, dtype="<f4")
        # Texts of like length share a batch, which wastes least on padding.
        missing = sorted(keys.keys() - vectors.keys(), key=lambda text: (len(text), text))
        for batch in _encode(missing) if missing else ():
            vectors.update(batch)
            with store:
                rows = [(keys[text], vector.tobytes()) for text, vector in batch.items()]
                store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
    return vectors


def _encode(texts: list[str]) -> Iterator[dict[str, np.ndarray]]:
    import torch
    from transformers import AutoModel, AutoTokenizer, logging

    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(EMBEDDING_MODEL, revision=_REVISION)
        model = AutoModel.from_pretrained(EMBEDDING_MODEL, revision=_REVISION).eval()
    except OSError as error:
        raise UserError(
            f"Embedding similarity needs {EMBEDDING_MODEL}, which could not be loaded "
            f"({describe_error(error)}); download it once while online."
        ) from error
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        tokens = tokenizer(
            batch, padding=True, truncation=True, max_length=_MAXIMUM_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
            vectors = torch.nn.functional.normalize(states.sum(dim=1), dim=1)
        yield dict(zip(batch, vectors.numpy().astype("<f4"), strict=True))
