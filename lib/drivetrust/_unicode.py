def storable(text: str) -> str:
    """Without halves of surrogate pairs, which UTF-8 cannot hold.

    They come from replies that were cut off, and from file names in another encoding.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()
