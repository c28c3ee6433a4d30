"""How often a search for limits claims something false, on models whose true rates are known.

    PYTHONPATH=tests python benchmarks/limits.py [--studies 300]

Each study has four conditions and their pairs, and a requirement of 5%. Half of the studies have
400 scenes of one clip, with failures redrawn at each level. Half have 200 scenes of four clips that
tend to fail together.
"""

import argparse

from simulated_limits import TRUTHS, simulated_search, wrong_claims


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=300)
    studies = parser.parse_args().studies
    designs = [{"scenes": 400, "redrawn": True}, {"scenes": 200, "clips": 4}]
    print("| The true rate is | Studies with a false claim | With any claim |")
    for name, rate in TRUTHS.items():
        wrong = claiming = 0
        for seed in range(studies):
            search = simulated_search(rate, seed=seed, pair_calls=3000, **designs[seed % 2])
            wrong += bool(wrong_claims(search, rate))
            claiming += any((x.holds_to, x.fails_at) != (None, None) for x in search.limits)
        print(f"| {name} | {wrong} of {studies} | {claiming} |", flush=True)


if __name__ == "__main__":
    main()
