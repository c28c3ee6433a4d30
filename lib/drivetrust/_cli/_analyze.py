import json
from pathlib import Path
from typing import Annotated

import typer


def analyze(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="JSONL or Parquet: clip, condition, explanation, trajectory, truth.",
        ),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every statistic and interval as JSON.")
    ] = False,
) -> None:
    """Compute the perturbation study's statistics from recorded planner outputs."""
    from drivetrust import planning
    from drivetrust.planning import read_plans

    result = planning.analyze(read_plans(file))
    if as_json:
        typer.echo(json.dumps(result, indent=2, allow_nan=False))
    else:
        typer.echo(planning.analysis_text(result))
    # The first caveat, on the meaning of L2, is part of either output.
    for caveat in result["caveats"][1:]:
        typer.echo(f"Note: {caveat}", err=True)
