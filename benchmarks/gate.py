"""How often `compare` stops or passes a simulated model: `python benchmarks/gate.py [STUDIES]`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_gate import gate_outcomes

BATCH = 200
SETTINGS = {
    "10 points lost everywhere": ("regression", {"loss": 0.1}),
    "5 points lost everywhere": ("regression", {"loss": 0.05}),
    "10 points lost in one condition": ("regression", {"loss": 0.1, "hit": 1}),
    "25 points lost in one condition": ("regression", {"loss": 0.25, "hit": 1}),
    "no loss": ("regression", {"loss": 0}),
    "5 points lost, with --margin 0.05": ("pass", {"loss": 0.05, "margin": 0.05}),
    "no loss, with --margin 0.05": ("pass", {"loss": 0, "margin": 0.05}),
}


def main(studies: int = 1000) -> None:
    for name, (outcome, setting) in SETTINGS.items():
        for alike in (0, 0.25, 1):
            shares = [
                gate_outcomes(**setting, alike=alike, studies=BATCH, seed=seed)[outcome]
                for seed in range(max(studies // BATCH, 1))
            ]
            print(
                f"{name}, alike {alike}: {outcome} in {sum(shares) / len(shares):.1%}", flush=True
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
