"""where a run's processor time goes, by perf's samples"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from .depth.targets import description_of
from .measure import fuzz
from .servers import Server
from .settings import Settings
from .table import print_table, spread

SERVER = "The server's code and libraries"
KERNEL = "The kernel in the server's process, for it and for rewinding"
COPYING = "Copying in the runtime, mostly of pages back"
RUNTIME = "The rest of the runtime"
FUZZER = "The fuzzer's processes"
ROWS = (SERVER, KERNEL, COPYING, RUNTIME, FUZZER)

SAMPLE = re.compile(r"\s*(?P<process>.*?)\s+(?P<ip>[0-9a-f]{4,}) (?P<symbol>.*) \((?P<file>.*)\)")
OWN_PROCESSES = ("backtalk", "bt-")
COPIERS = ("__wrap_memcpy", "memset", "restore_avx2", "arch_restore_page")
KERNEL_FROM = 1 << 63


def row_of(sample: re.Match[str]) -> str:
    if sample["process"].startswith(OWN_PROCESSES):
        return FUZZER
    if int(sample["ip"], 16) >= KERNEL_FROM:
        return KERNEL
    if "libbacktalk-runtime" not in sample["file"]:
        return SERVER
    return COPYING if sample["symbol"] in COPIERS else RUNTIME


def count_samples(data: Path) -> Counter[str]:
    command = ["perf", "script", "--input", str(data), "--fields", "comm,ip,sym,dso"]
    text = subprocess.check_output(command, text=True, errors="replace")
    return Counter(map(row_of, filter(None, map(SAMPLE.match, text.splitlines()))))


def measure(settings: Settings, server: Server) -> dict[str, str]:
    runs = []
    for seed in range(1, settings.runs + 1):
        print(f"{server.name}: under perf, run {seed}", file=sys.stderr)
        with settings.launch(server) as launch:
            data = launch.folder / "perf.data"
            perf = ["perf", "record", "-e", "cpu-clock", "-F", "997", "--no-buildid"]
            options = ["--random-seed", str(seed), *description_of(server)]
            fuzz(launch, settings.seconds, *options, under=[*perf, "-o", str(data), "--"])
            runs.append(count_samples(data))
    column = {row: spread((run[row] / run.total() for run in runs), ".0%") for row in ROWS}
    outside = (1 - (run[SERVER] + run[KERNEL]) / run.total() for run in runs)
    return column | {"Outside the server and its system calls, at least": spread(outside, ".0%")}


def run(settings: Settings) -> None:
    """Without what it needs it is left out, so that hours of other parts still run."""
    if os.geteuid() != 0 or not shutil.which("perf"):
        print("\nThe profile is left out: it needs root, and perf (on Debian, linux-perf).")
        return
    print_table("Profile", {server.name: measure(settings, server) for server in settings.servers})
