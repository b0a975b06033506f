"""published bugs found in ten servers, and the time to each"""

import shlex
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from ..measure import BenchError
from ..servers.build import BACKTALK, DEFAULT_FOLDER, BuildError
from ..settings import Settings
from ..table import print_rows, spread
from .attribution import NOT_ATTRIBUTED, NOT_MENDED, Attribution
from .catalog import PACKAGES
from .package import Bug, Package
from .runs import Finding, Fuzzer, Run, aflnet, backtalk, run_of
from .source import Source

EFFORT = {"Execs": "execs", "Wall, s": "wall_seconds", "CPU, s": "cpu_seconds"}  # fields of a Run


@dataclass(frozen=True)
class Score:
    run: Run
    causes: dict[str, str]  # of each finding, by its path

    def first(self, bug: Bug) -> Finding | None:
        in_order = sorted(self.run.findings, key=lambda finding: finding.seconds)
        return next((each for each in in_order if self.causes[each.path] == bug.name), None)


Scores = dict[str, list[Score]]  # each fuzzer's runs on one server


def fuzzers_for(package: Package, settings: Settings) -> list[Fuzzer]:
    kinds: dict[str, list[Fuzzer]] = {  # by the name that --contender takes
        "plain": [
            backtalk(f"This build {options}".strip(), BACKTALK, tuple(shlex.split(options)))
            for options in settings.fuzz_options
        ],
        "varied": [backtalk(f"Varied, {vary}", BACKTALK, vary=vary) for vary in settings.vary],
        "baseline": [backtalk("Baseline", settings.baseline)] if settings.baseline else [],
        "aflnet": [],
    }
    if settings.aflnet and package.aflnet:
        kinds["aflnet"].append(aflnet(settings.aflnet, settings.aflnet_times, BACKTALK))
    return [fuzzer for kind in settings.pick(kinds).values() for fuzzer in kind]


def race(package: Package, settings: Settings, folder: Path) -> Scores:
    source, fuzzers = Source(package, folder), fuzzers_for(package, settings)
    scores: Scores = {fuzzer.name: [] for fuzzer in fuzzers}
    for number in range(1, settings.runs + 1):
        for fuzzer in fuzzers:
            done = run_of(fuzzer, source, number, settings, folder)
            causes = Attribution(source, fuzzer.replayer, settings, folder).causes(done)
            scores[fuzzer.name].append(Score(done, causes))
    return scores


def time_to(bug: Bug, scores: list[Score]) -> str:
    """Over the runs that found it."""
    found = [finding for score in scores if (finding := score.first(bug))]
    if not found:
        return "–"
    seconds = spread((finding.seconds for finding in found), ",.1f")
    execs = [finding.execs for finding in found if finding.execs is not None]
    cell = f"{len(found)} of {len(scores)} runs, {seconds} s"
    return f"{cell}, {spread(execs)} execs" if execs else cell


def print_scores(package: Package, scores: Scores) -> None:
    rows = {
        bug.name: {"Kind": bug.kind, "Needs": bug.needs or ""}
        | {name: time_to(bug, runs) for name, runs in scores.items()}
        for bug in package.bugs
    }
    for title, field in EFFORT.items():
        rows[title] = {
            name: spread(getattr(score.run, field) for score in runs)
            for name, runs in scores.items()
        }
    print_rows(f"{package.name} {package.version}", rows)
    for name, runs in scores.items():
        for score in runs:
            for path, cause in score.causes.items():
                if cause in (NOT_MENDED, NOT_ATTRIBUTED):
                    print(f"Not counted for {name}, as it {cause}: {score.run.folder / path}")


def print_totals(results: dict[Package, Scores]) -> None:
    rows: dict[str, dict[str, str]] = {}
    totals: dict[str, list[list[int]]] = {}
    for package, scores in results.items():
        rows[package.name] = {"Bugs": str(len(package.bugs))}
        for name, runs in scores.items():
            counts = [sum(bool(score.first(bug)) for bug in package.bugs) for score in runs]
            rows[package.name][name] = spread(counts, "g")
            totals.setdefault(name, []).append(counts)
    rows["All"] = {"Bugs": str(sum(len(package.bugs) for package in results))}
    rows["All"] |= {name: spread(map(sum, zip(*counts)), "g") for name, counts in totals.items()}
    print_rows("Bugs found in one run", rows)


def print_mean_times(results: dict[Package, Scores], seconds: float) -> None:
    """A miss counts as the whole run. Bugs that no run found would only add the same to all."""
    times: dict[str, list[float]] = {}
    for package, scores in results.items():
        for bug in package.bugs:
            found = {name: [score.first(bug) for score in runs] for name, runs in scores.items()}
            if not any(map(any, found.values())):
                continue
            for name, findings in found.items():
                took = [finding.seconds if finding else seconds for finding in findings]
                times.setdefault(name, []).extend(took)
    if times:
        rows = {name: {"Seconds": f"{mean(took):.1f}"} for name, took in times.items()}
        print_rows("Mean time to a bug that some run found", rows)


def compare(packages: list[Package], settings: Settings, folder: Path) -> None:
    """A server that fails does not stop the others, so that hours of results are not lost."""
    results, failed = {}, []
    for package in packages:
        try:
            results[package] = race(package, settings, folder)
        except (BenchError, BuildError) as error:
            print(f"\n{package.name} is left out: {error}", flush=True)
            failed.append(package.name)
        else:
            print_scores(package, results[package])
    print_totals(results)
    if len(settings.fuzz_options) > 1:
        print_mean_times(results, settings.seconds)
    if failed:
        raise BenchError(f"The totals lack {', '.join(failed)}, for the reasons above.")


def run(settings: Settings) -> None:
    names = [name for name in settings.chosen or PACKAGES if name in PACKAGES]
    compare([PACKAGES[name] for name in names], settings, DEFAULT_FOLDER.resolve() / "bugs")
