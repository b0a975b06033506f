"""branches with and without descriptions, against the seeds and AFLNet"""

from ..settings import Settings
from ..table import print_rows, spread
from .contenders import aflnet, backtalk, seeds_alone
from .race import SHARES_OF_THE_TIME, chosen_targets, per_second, plot, program_of, race


def run(settings: Settings) -> None:
    early = SHARES_OF_THE_TIME[1] * settings.seconds
    for target in chosen_targets(settings):
        program = program_of(target, settings)
        contenders = {
            "The seeds alone": seeds_alone(program),
            "Backtalk": backtalk(program, *target.described),
            "Backtalk, no description": backtalk(program, "--no-guess"),
        }
        if settings.aflnet:
            contenders["AFLNet"] = aflnet(target, settings.aflnet)
        scores = race(target, contenders, settings)
        plot("depth", target, scores, settings)
        rows = {
            name: {
                "branches": spread(score.branches for score in runs),
                f"after {early:.3g} s": spread(score.coverage[1].branches[0] for score in runs),
                "execs/s": per_second((score.harvest.execs for score in runs), settings),
                "messages/s": per_second((score.harvest.messages for score in runs), settings),
            }
            for name, runs in scores.items()
        }
        total = scores["Backtalk"][0].coverage[-1].branches[1]
        print_rows(f"{target.name}, of {total:,} branches", rows)
    if settings.aflnet:
        print("\nAFLNet's rate is set by its 1 ms waits, which last a whole tick of the kernel.")
