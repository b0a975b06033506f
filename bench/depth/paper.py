"""SPFuzz's Table 2: content mutation alone and all strategies, against boofuzz"""

from statistics import mean, median

from ..settings import Settings
from ..table import print_rows, spread
from .contenders import backtalk, boofuzz
from .race import Score, chosen_targets, plot, program_of, race

KINDS = ("functions", "regions", "branches")


def shares(runs: list[Score], kind: str) -> list[float]:
    return [hit / total for hit, total in (getattr(score.coverage[1], kind) for score in runs)]


def run(settings: Settings) -> None:
    for target in chosen_targets(settings, paper=True):
        program = program_of(target, settings)
        messages = ("-p", str(target.paper))
        contenders = {
            "Content alone": backtalk(program, *messages, "--strategies=content", seeded=False),
            "All strategies": backtalk(program, *messages, seeded=False),
        }
        if settings.boofuzz:
            contenders = {"boofuzz": boofuzz(target, program, settings.boofuzz)} | contenders
        scores = race(target, contenders, settings)
        plot("paper", target, scores, settings)

        first, base = next(iter(scores.items()))
        rows = {}
        for name, runs in scores.items():
            ratio = mean(median(shares(runs, kind)) / median(shares(base, kind)) for kind in KINDS)
            rows[name] = {kind: spread(shares(runs, kind), ".2%") for kind in KINDS}
            rows[name][f"mean lead over {first}"] = f"{ratio - 1:+.0%}"
        print_rows(f"{target.name}, on the paper's messages", rows)
