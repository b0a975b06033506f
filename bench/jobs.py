"""-j 2 against two independent runs, on two cores"""

import json
import os
import subprocess
from statistics import median

from .measure import BenchError
from .servers import Launch
from .servers.build import BACKTALK
from .settings import Settings
from .table import print_table, spread


def total_rate(launch: Launch, seconds: float, runs: int, jobs: int) -> float:
    """The execs per second of some runs together, all on the same two cores."""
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
    return float(sum(each["execs_per_sec"] for each in stats))


def run(settings: Settings) -> None:
    columns = {}
    for server in settings.servers:
        apart, together = [], []
        for _ in range(settings.runs):
            with settings.launch(server) as launch:
                apart.append(total_rate(launch, settings.seconds, runs=2, jobs=1))
                together.append(total_rate(launch, settings.seconds, runs=1, jobs=2))
        columns[server.name] = {
            "two runs": spread(apart),
            "-j 2": spread(together),
            "ratio": f"{median(together) / median(apart):.0%}",
        }
    print_table("Execs per second on two cores", columns)
