"""Running out of memory: recognising it, and giving back what the failed attempt held."""

import torch


def is_out_of_memory(error: Exception) -> bool:
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return said or isinstance(error, torch.OutOfMemoryError | MemoryError)


def release_memory() -> None:
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
