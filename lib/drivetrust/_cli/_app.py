"""The `drivetrust` command. Each command imports its own work, so that `--help` is instant."""

import gc
import io
import os
import sys

import typer

from drivetrust._cli._export_command import export
from drivetrust._cli._file_commands import analyze, check, score
from drivetrust._cli._run_commands import compare, init, report, run
from drivetrust._cli._storage_commands import cache, download
from drivetrust._cli._table_command import table
from drivetrust._errors import UserError

app = typer.Typer(
    help="Measure how far a driving model can be trusted.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can print local variables, and so API keys.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (init, run, check, score, analyze, report, table, compare, export, download, cache):
    app.command()(command)


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # No file with another letter in its name could be opened, here or in a kernel.
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, {**os.environ, "PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Most objects here come from imports and never die, so collections would search in vain.
    gc.set_threshold(100_000)
    try:
        app()
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (UserError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()
