import shutil
import time
from contextlib import closing
from typing import Annotated

import typer

from drivetrust._errors import UserError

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
        bool, typer.Option("--clear-encodings", help="Remove encoded images; no reply is lost.")
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Save what can be read from a damaged cache.")
    ] = False,
) -> None:
    """Show the reply cache's size by model, or prune it. Run folders do not depend on it."""
    from drivetrust import _engine as engine
    from drivetrust._engine import ReplyCache
    from drivetrust._paths import cache_folder
    from drivetrust._schema import suggestion

    folder = cache_folder()
    if repair:
        saved, kept = engine.repair(folder)
        typer.echo(f"Saved {saved:,} replies; the old database is in {kept}.", err=True)
    with closing(ReplyCache(folder)) as replies:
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
    width = max(map(len, [*labels, "encoded images"]))
    typer.echo(f"{folder}\n{'model':<{width}} {'replies':>10} {'MB':>9}  last used")
    for model in (model for model in models if model not in doomed):
        day = time.strftime("%Y-%m-%d", time.localtime(model.last_used))
        typer.echo(f"{model.label:<{width}} {model.replies:>10,} {model.size / 1e6:>9.1f}  {day}")
    encodings = engine.size_of(*(folder / "encodings").glob("*"))
    typer.echo(f"{'encoded images':<{width}} {'':>10} {encodings / 1e6:>9.1f}")
