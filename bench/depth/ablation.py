"""what each of Backtalk's parts is worth, by taking it away"""

from ..settings import Settings
from ..table import print_table, spread
from .contenders import backtalk, seeds_alone
from .race import Score, chosen_targets, median_branches, program_of, race

CHANGES = {
    "No rewinding": "--executor=fork",
    "No comparison feedback": "--no-comparisons",
    "Schedule `profile`": "--schedule=profile",
    "Schedule `uniform`": "--schedule=uniform",
    "States by count, not reply": "--state-signal=flights",
    "No head mutation": "--strategies=content,sequence",
    "No content mutation": "--strategies=head,sequence",
    "No sequence mutation": "--strategies=head,content",
}
# A description may leave these nothing to find, so they are also made without one.
ALSO_UNDESCRIBED = ("No comparison feedback", "Schedule `uniform`")


def cell(runs: list[Score], default: float) -> str:
    return f"{spread(s.branches() for s in runs)} {median_branches(runs) / default - 1:+.1%}"


def run(settings: Settings) -> None:
    columns = {}
    for target in chosen_targets(settings):
        program = program_of(target, settings)
        contenders = {
            "The seeds alone": seeds_alone(program),
            "Default": backtalk(program, *target.described),
            "No description": backtalk(program, "--no-guess"),
        }
        for name, option in CHANGES.items():
            contenders[name] = backtalk(program, *target.described, option)
        for name in ALSO_UNDESCRIBED:
            contenders[f"{name}, no description"] = backtalk(program, "--no-guess", CHANGES[name])
        scores = race(target, contenders, settings, shares=(1,))
        default = median_branches(scores["Default"])
        columns[target.name] = {name: cell(runs, default) for name, runs in scores.items()}
    print_table("Branches, and the change from the default", columns)
