"""branches reached after start-up, with and without varied configurations and faults"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from . import varied
from .depth.targets import TARGETS
from .measure import BenchError, fuzz
from .servers import Launch
from .servers.build import BACKTALK
from .settings import Settings
from .table import print_rows, spread

NAMES = ("dnsmasq", "mosquitto", "proftpd", "exim")
NO_FAULTS = ["--faults", "none"]
ALL_FAULTS = ["--faults", "net,alloc,io"]
TITLES = {  # by the name that --contender takes
    "baseline": "Baseline",
    "neither": "Neither",
    "faults": "Faults",
    "no-hints": "Configurations, no hints",
    "hints": "Configurations",
    "both": "Both",
}


def contenders(name: str, launch: Launch, settings: Settings) -> dict[str, tuple[Path, list[str]]]:
    """The first is what the others are compared with."""
    vary = varied.permission(name, launch)
    hinted = [*vary, *varied.hints(name)]
    builds: dict[str, tuple[Path | None, list[str]]] = {
        "baseline": (settings.baseline, []),
        "neither": (BACKTALK, NO_FAULTS),
        "faults": (BACKTALK, ALL_FAULTS),
        "no-hints": (BACKTALK, [*NO_FAULTS, *vary]),
        "hints": (BACKTALK, [*NO_FAULTS, *hinted]),
        "both": (BACKTALK, [*ALL_FAULTS, *hinted]),
    }
    return {
        TITLES[key]: (program, options)
        for key, (program, options) in settings.pick(builds).items()
        if program
    }


def branches_after_start(name: str, launch: Launch) -> int:
    """Edges of the machine code, without those that only the server's start takes."""
    command = [str(BACKTALK), "coverage", "--json", str(launch.folder / "out/corpus")]
    command += [*launch.options, *TARGETS[name].described, *varied.permission(name, launch)]
    command += ["--", *launch]
    done = subprocess.run(command, cwd=launch.folder, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"`{' '.join(command)}` failed:\n{done.stderr[-2000:]}")
    figures = json.loads(done.stdout)
    at_start = sum(row["unique_edges"] for row in figures["states"] if row["name"] == "start-up")
    return int(figures["edges"]["hit"] - at_start)


def measure(name: str, settings: Settings) -> dict[str, str]:
    """By the clock, since sampled processor time misses most of a search's short starts."""
    counts: dict[str, list[int]] = {}
    with settings.launch(TARGETS[name].server) as launch:
        for number in range(1, settings.runs + 1):
            for title, (program, options) in contenders(name, launch, settings).items():
                options = [*options, *TARGETS[name].described, f"--random-seed={number}"]
                shutil.rmtree(launch.folder / "out", ignore_errors=True)
                fuzz(launch, settings.seconds, *options, program=program)
                branches = branches_after_start(name, launch)
                print(f"{name}: {title}, run {number}: {branches:,}", file=sys.stderr)
                counts.setdefault(title, []).append(branches)
    first = median(next(iter(counts.values())))
    return {title: f"{spread(each)}, {median(each) / first:.2f}×" for title, each in counts.items()}


def run(settings: Settings) -> None:
    rows = {name: measure(name, settings) for name in NAMES if name in (settings.chosen or NAMES)}
    print_rows(f"Branches after start-up, in {settings.seconds:g} s", rows)
