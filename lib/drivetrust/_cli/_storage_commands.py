"""The commands that fill and tidy the disk: `download` and `cache`."""

import shutil
import time
from contextlib import closing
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


_DAY = 86_400


def cache(
    prune: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Remove this model's replies.")
    ] = None,
    older_than: Annotated[
        float | None,
        typer.Option(metavar="DAYS", min=0, help="Remove the replies of models unused this long."),
    ] = None,
    clear_encodings: Annotated[
        bool,
        typer.Option(
            "--clear-encodings", help="Remove encoded images and pictures; no reply is lost."
        ),
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Save what can be read from a damaged cache.")
    ] = False,
) -> None:
    """Show the reply cache's size by model, or prune it. Run folders do not depend on it."""
    from drivetrust import _engine as engine
    from drivetrust._paths import cache_folder
    from drivetrust._pictures import pictures_folder
    from drivetrust._schema import suggestion

    folder = cache_folder()
    if repair:
        saved, kept = engine.repair(folder)
        typer.echo(f"Saved {saved:,} replies; the old database is in {kept}.", err=True)
    with closing(engine.ReplyCache(folder)) as replies:
        models = engine.usage(replies)
        labels = {model.label for model in models}
        for name in set(prune or ()) - labels:
            remedy = suggestion(name, labels) if labels else "it is empty."
            raise UserError(f"The cache has no model {name!r}; {remedy}")
        since = None if older_than is None else time.time() - older_than * _DAY
        doomed = [
            model
            for model in models
            if (prune or since)
            and (not prune or model.label in prune)
            and (since is None or model.last_used < since)
        ]
        if doomed:
            engine.prune(replies, [model.number for model in doomed])
            typer.echo(f"Removed {sum(model.replies for model in doomed):,} replies.", err=True)
    if clear_encodings:
        shutil.rmtree(folder / "encodings", ignore_errors=True)
        shutil.rmtree(pictures_folder(), ignore_errors=True)
    width = max(map(len, [*labels, "encoded images"]))
    typer.echo(f"{folder}\n{'model':<{width}} {'replies':>10} {'MB':>9}  last used")
    for model in (model for model in models if model not in doomed):
        day = time.strftime("%Y-%m-%d", time.localtime(model.last_used))
        typer.echo(f"{model.label:<{width}} {model.replies:>10,} {model.size / 1e6:>9.1f}  {day}")
    encodings = engine.size_of(*(folder / "encodings").glob("*"))
    typer.echo(f"{'encoded images':<{width}} {'':>10} {encodings / 1e6:>9.1f}")
    for label, place in (
        ("pictures", pictures_folder()),
        ("copied images", folder / "images"),
        ("depth maps", folder / "depth"),
    ):
        if size := engine.size_of(*place.rglob("*")):
            typer.echo(f"{label:<{width}} {'':>10} {size / 1e6:>9.1f}")
