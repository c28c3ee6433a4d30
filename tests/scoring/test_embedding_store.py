import pytest

from drivetrust import UserError
from drivetrust._scoring import embed_texts


def test_a_damaged_store_is_named_and_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path))
    store = tmp_path / "embeddings.sqlite"
    store.write_bytes(b"no database" * 100)
    with pytest.raises(UserError, match=r"embeddings\.sqlite cannot be used"):
        embed_texts(["Keep lane"])
    assert store.read_bytes() == b"no database" * 100
