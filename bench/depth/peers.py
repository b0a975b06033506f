"""branches with and without descriptions, against the seeds and AFLNet"""

from statistics import median

from ..settings import Settings
from ..table import print_rows, spread
from .contenders import Contender, aflnet, backtalk, seeds_alone
from .race import Score, chosen_targets, median_branches, plot, program_of, race

UNITS = ("execs", "messages")


def row_of(runs: list[Score], contender: Contender, settings: Settings) -> dict[str, str]:
    row = {
        f"after {share * settings.seconds:,g} s": spread(score.branches(share) for score in runs)
        for share in runs[0].coverage
        if share == 1 / 10 or share >= 1
    }
    seconds = settings.seconds * contender.stamina
    for unit in UNITS:
        counts = [getattr(score.harvest, unit) for score in runs]
        if all(counts):
            row[f"{unit}/s"] = spread(count / seconds for count in counts)
    return row


def median_count(runs: list[Score], unit: str) -> float:
    return float(median(getattr(score.harvest, unit) for score in runs))


def print_lead(ours: list[Score], theirs: list[Score], stamina: int) -> None:
    mark = median_branches(theirs, stamina)
    early, late = (median_branches(ours, share) / mark for share in (1 / 10, 1))
    execs, messages = (
        stamina * median_count(ours, unit) / median_count(theirs, unit) for unit in UNITS
    )
    print(
        f"\nAgainst AFLNet's branches at its end: {early:.2f} after a tenth of Backtalk's run, and"
        f" {late:.2f} after all of it. Execs/s: {execs:,.0f} times AFLNet's, and messages/s:"
        f" {messages:,.0f} times. Its 1 ms waits last a whole tick of the kernel or two."
    )


def run(settings: Settings) -> None:
    for target in chosen_targets(settings):
        program = program_of(target, settings)
        contenders = {
            "The seeds alone": seeds_alone(program),
            "Backtalk": backtalk(program, *target.described),
            "Backtalk, no description": backtalk(program, "--no-guess"),
        }
        if settings.aflnet and target.aflnet:
            contenders["AFLNet"] = aflnet(target, settings.aflnet, settings.aflnet_times)
        scores = race(target, contenders, settings)
        plot("depth", target, scores, settings)
        rows = {name: row_of(runs, contenders[name], settings) for name, runs in scores.items()}
        total = scores["Backtalk"][0].coverage[1].branches[1]
        print_rows(f"{target.name}, of {total:,} branches", rows)
        if "AFLNet" in scores:
            print_lead(scores["Backtalk"], scores["AFLNet"], settings.aflnet_times)
