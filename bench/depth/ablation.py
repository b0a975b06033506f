"""what each of Backtalk's parts is worth, by taking it away"""

from collections.abc import Iterable

from ..settings import Settings
from ..table import print_table, spread
from .contenders import backtalk
from .race import Scores, chosen_targets, median_branches, program_of, race

STRATEGIES = "head content sequence repeat grow fill reuse pairs plateau".split()


def without(strategy: str) -> str:
    return "--strategies=" + ",".join(other for other in STRATEGIES if other != strategy)


CHANGES = {
    "No rewinding": "--executor=fork",
    "No comparison feedback": "--no-comparisons",
    "Schedule `profile`": "--schedule=profile",
    "Schedule `uniform`": "--schedule=uniform",
    "States by count, not reply": "--state-signal=flights",
    "No head mutation": without("head"),
    "No content mutation": without("content"),
    "No sequence mutation": without("sequence"),
    "Random mutation alone": "--strategies=head,content,sequence",
}
# A description may leave these nothing to find, so they are also made without one.
ALSO_UNDESCRIBED = ("No comparison feedback", "Schedule `uniform`")


def changes_from(base: str, scores: Scores, names: Iterable[str]) -> dict[str, str]:
    cells = {base: spread(score.branches() for score in scores[base])}
    for name in names:
        change = median_branches(scores[name]) / median_branches(scores[base]) - 1
        cells[name] = f"{spread(score.branches() for score in scores[name])} {change:+.1%}"
    return cells


def run(settings: Settings) -> None:
    with_one, without = {}, {}
    undescribed = {f"{name}, no description": CHANGES[name] for name in ALSO_UNDESCRIBED}
    for target in chosen_targets(settings):
        program = program_of(target, settings)
        contenders = {
            "Default": backtalk(program, *target.described),
            "No description": backtalk(program, "--no-guess"),
        }
        for name, option in CHANGES.items():
            contenders[name] = backtalk(program, *target.described, option)
        for name, option in undescribed.items():
            contenders[name] = backtalk(program, "--no-guess", option)
        scores = race(target, contenders, settings, shares=(1,))
        with_one[target.name] = changes_from("Default", scores, ["No description", *CHANGES])
        without[target.name] = changes_from("No description", scores, undescribed)
    print_table("Branches, and the change from the default", with_one)
    print_table("The same with no description", without)
