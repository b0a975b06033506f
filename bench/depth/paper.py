"""SPFuzz's Table 2: the paper's set-up, and all that Backtalk has, against boofuzz"""

from statistics import mean, median

from ..measure import as_in_papers
from ..settings import Settings
from ..table import print_rows, spread
from .contenders import backtalk, boofuzz
from .race import SHARES_OF_THE_TIME, Score, chosen_targets, plot, program_of, race

KINDS = ("functions", "regions", "branches")
SPFUZZ = "head,content,sequence"
TITLES = {  # by the name that --contender takes
    "boofuzz": "boofuzz",
    "content": "Content mutation alone",
    "spfuzz": "SPFuzz's set-up",
    "defaults": "Backtalk's defaults",
    "all": "With the bundled description and seeds",
}


def shares(runs: list[Score], kind: str) -> list[float]:
    return [hit / total for hit, total in (getattr(score.coverage[1], kind) for score in runs)]


def run(settings: Settings) -> None:
    for target in chosen_targets(settings, paper=True):
        program = program_of(target, settings)
        messages = ("-p", str(target.paper))
        contenders = {
            "content": backtalk(program, *messages, *as_in_papers("content"), seeded=False),
            "spfuzz": backtalk(program, *messages, *as_in_papers(SPFUZZ), seeded=False),
            "defaults": backtalk(program, *messages, seeded=False),
            "all": backtalk(program, *target.described),
        }
        if settings.boofuzz:
            peer = boofuzz(target, settings.boofuzz, SHARES_OF_THE_TIME)
            contenders = {"boofuzz": peer} | contenders
        picked = settings.pick(contenders)
        scores = race(target, {TITLES[key]: picked[key] for key in picked}, settings)
        plot("paper", target, scores, settings)

        first, base = next(iter(scores.items()))
        rows = {}
        for name, runs in scores.items():
            ratio = mean(median(shares(runs, kind)) / median(shares(base, kind)) for kind in KINDS)
            rows[name] = {kind: spread(shares(runs, kind), ".2%") for kind in KINDS}
            rows[name][f"mean lead over {first}"] = f"{ratio - 1:+.0%}"
        print_rows(target.name, rows)
