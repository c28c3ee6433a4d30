from pathlib import Path
from typing import Annotated

import typer

from drivetrust._errors import UserError


def download(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to put it; data/NAME by default.")
    ] = None,
    url: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A mirror of the makers' address.")
    ] = None,
) -> None:
    """Fetch public data: autotrust or nuscenes-mini.

    For autotrust-images, nuscenes, drivelm, drivebench and physical-ai, which need a browser or
    a licence, it prints the steps. An interrupted download resumes.
    """
    from filelock import FileLock, Timeout

    from drivetrust._schema import suggestion
    from drivetrust._sources import DOWNLOADS, STEPS

    name = name.lower().replace("_", "-")
    if name in STEPS:
        typer.echo(STEPS[name])
        return
    if name not in DOWNLOADS:
        raise UserError(f"Unknown data {name!r}; {suggestion(name, [*DOWNLOADS, *STEPS])}")
    if url and not url.startswith(("http://", "https://")):
        raise UserError("--url is not an address; start it with https://.")
    folder = (to or Path("data", name)).expanduser().resolve()
    if folder.is_file():
        raise UserError(f"{folder} is a file; give --to a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".download.lock", timeout=0):
            typer.echo(DOWNLOADS[name](folder, url), err=True)
    except Timeout:
        raise UserError(f"Another download is writing to {folder}; wait for it.") from None
