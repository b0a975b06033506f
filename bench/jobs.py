"""-j 2 against two independent runs, on two cores"""

import json
import os
import subprocess
from statistics import median
from typing import NamedTuple

from .measure import BenchError
from .servers import Launch
from .servers.build import BACKTALK
from .settings import Settings
from .table import print_table, spread


class Speed(NamedTuple):
    execs_per_sec: float
    # The part of the time in turns, which unlike the speed does not hang on how slow the finds are.
    fuzzing: float


def measure(launch: Launch, seconds: float, runs: int, jobs: int) -> Speed:
    """Of some runs together, all on the same two cores."""
    cores = sorted(os.sched_getaffinity(0))[-2:]
    folders = [launch.folder / f"out-{jobs}-{run}" for run in range(runs)]
    command = [str(BACKTALK), "fuzz", *launch.options, "-i", str(launch.seeds), "-j", str(jobs)]
    started = [
        subprocess.Popen(
            [*command, "--time", f"{seconds}s", "-o", str(folder), "--", *launch],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        for folder in folders
    ]
    logs = [process.communicate()[1] for process in started]
    for process, log in zip(started, logs):
        if process.returncode not in (0, 1):
            raise BenchError(f"A run exited with {process.returncode}:\n{log[-2000:]}")
    stats = [json.loads((folder / "stats.json").read_text()) for folder in folders]
    in_turns = sum(state["time_s"] for each in stats for state in each["state_table"])
    return Speed(
        sum(each["execs_per_sec"] for each in stats),
        in_turns / sum(each["elapsed_s"] * jobs for each in stats),
    )


def run(settings: Settings) -> None:
    columns = {}
    for server in settings.servers:
        apart, together = [], []
        for _ in range(settings.runs):
            with settings.launch(server) as launch:
                apart.append(measure(launch, settings.seconds, runs=2, jobs=1))
                together.append(measure(launch, settings.seconds, runs=1, jobs=2))
        (rates_apart, shares_apart), (rates, shares) = zip(*apart), zip(*together)
        columns[server.name] = {
            "two runs": spread(list(rates_apart)),
            "-j 2": spread(list(rates)),
            "ratio": f"{median(rates) / median(rates_apart):.0%}",
            "time spent fuzzing, two runs": f"{median(shares_apart):.0%}",
            "time spent fuzzing, -j 2": f"{median(shares):.0%}",
        }
    print_table("Execs per second on two cores", columns)
