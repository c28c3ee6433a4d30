def storable(text: str) -> str:
    """Without halves of surrogate pairs, which cut-off replies hold and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
