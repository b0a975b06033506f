"""Runs contenders by turns, has them judged, and plots their coverage over time."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from ..servers.build import BUILD, BuildError, Variant, build
from ..settings import Settings
from .contenders import Contender, Harvest
from .judge import Coverage, judge
from .shelf import harvest_of
from .targets import TARGETS, ForJudge, Target

PLOTS = BUILD / "bench-plots"
SHARES_OF_THE_TIME = (0, 1 / 30, 1 / 10, 1 / 3, 2 / 3, 1)
COURTS = 3  # judges at a time, since each spends much of it waiting


@dataclass(frozen=True)
class Score:
    harvest: Harvest
    coverage: dict[float, Coverage]  # at each share of the time, which is 1 for the run's length

    def branches(self, share: float = 1) -> int:
        return self.coverage[share].branches[0]


Scores = dict[str, list[Score]]


def chosen_targets(settings: Settings, paper: bool = False) -> Iterator[Target]:
    """One that cannot be built is left out, so that hours of other results are not lost."""
    for target in (TARGETS[name] for name in settings.names if name in TARGETS):
        if paper and not target.paper:
            continue
        try:
            program_of(target, settings)
            build(target.server, ForJudge())
        except BuildError as error:
            print(f"\n{target.name} is left out: {error}")
        else:
            yield target


def program_of(target: Target, settings: Settings) -> Path:
    return build(target.server, settings.variant or Variant())


def race(
    target: Target,
    contenders: dict[str, Contender],
    settings: Settings,
    shares: tuple[float, ...] = SHARES_OF_THE_TIME,
) -> Scores:
    judged = build(target.server, ForJudge())
    harvests: dict[str, list[Harvest]] = {name: [] for name in contenders}
    for number in range(1, settings.runs + 1):
        for name, contender in contenders.items():
            print(f"{target.name}: {name}, run {number}", file=sys.stderr)
            harvests[name].append(harvest_of(target, name, contender, number, settings))

    def score(harvest: Harvest, stamina: int) -> Score:
        own = (*shares, *(share for share in (stamina / 3, stamina) if share > 1))
        if harvest.counted:
            return Score(harvest, dict(zip(own, harvest.counted)))
        with settings.launch(target.server, judged) as court:
            moments = [share * settings.seconds for share in own]
            coverage = judge(court, harvest.talks, moments, target.variables)
        return Score(harvest, dict(zip(own, coverage)))

    print(f"{target.name}: judging", file=sys.stderr)
    with ThreadPoolExecutor(COURTS) as pool:
        due = {
            name: [pool.submit(score, harvest, contenders[name].stamina) for harvest in runs]
            for name, runs in harvests.items()
        }
    return {name: [each.result() for each in runs] for name, runs in due.items()}


def median_branches(scores: Iterable[Score], share: float = 1) -> float:
    return median(score.branches(share) for score in scores)


def plot(part: str, target: Target, scores: Scores, settings: Settings) -> None:
    """Medians, with a band from the worst run to the best. Unequal times get a logarithmic axis."""
    PLOTS.mkdir(exist_ok=True)
    path = PLOTS / f"{part}-{target.name}.svg"
    script = [
        "set terminal svg size 640,400 background 'white' noenhanced",
        f"set output '{path}'; set title '{target.name}'; set key bottom right",
        "set xlabel 'seconds'; set ylabel 'branches'; set style fill transparent solid 0.15",
    ]
    unequal = any(max(runs[0].coverage) > 1 for runs in scores.values())
    script += ["set logscale x"] if unequal else []
    curves = []
    for index, (name, runs) in enumerate(scores.items(), 1):
        script.append(f"$d{index} << END")
        for share in (share for share in runs[0].coverage if share or not unequal):
            hit = [score.branches(share) for score in runs]
            script.append(f"{share * settings.seconds} {median(hit)} {min(hit)} {max(hit)}")
        script.append("END")
        curves.append(f"$d{index} using 1:3:4 with filledcurves lc {index} notitle")
        curves.append(f'$d{index} using 1:2 with linespoints lc {index} title "{name}"')
    script.append("plot " + ", ".join(curves))
    subprocess.run(["gnuplot"], input="\n".join(script), text=True, check=True)
    print(f"Coverage over time: {path}", file=sys.stderr)
