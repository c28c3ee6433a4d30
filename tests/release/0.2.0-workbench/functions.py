"""Users' functions that call what release 0.2.0 added. Run as a script, it prints their keys."""

import json

from drivetrust import Clip, Question, evaluate, export_failures
from drivetrust.planning import road_table
from drivetrust.planning.closed_loop import outcome_table
from drivetrust.planning.limits import level_table
from drivetrust.stats import verdicts


def new_functions(images, prompt):
    return str([evaluate, export_failures, road_table, outcome_table, level_table, verdicts])


def new_classes(images, prompt):
    return str([Clip, Question])


if __name__ == "__main__":
    from drivetrust._fingerprint import fingerprint

    functions = new_functions, new_classes
    print(json.dumps({each.__name__: fingerprint(each) for each in functions}, indent=1))
