"""One timed run of either fuzzer on a harness. Each leaves its output in `folder`/out."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ..measure import BenchError, run_pinned
from ..servers.build import BACKTALK

FLIGHTS = range(1, 5)
SCHEDULES = ["yield", "profile", "uniform", *(f"only:{flight}" for flight in FLIGHTS)]

# AFL++ has two builds of each program: what their names end in, and their compiler's variables.
CMPLOG = "-cmplog"
AFL_BUILDS = {"": {"AFL_QUIET": "1"}, CMPLOG: {"AFL_QUIET": "1", "AFL_LLVM_CMPLOG": "1"}}


def require_afl() -> None:
    if not shutil.which("afl-fuzz"):
        raise BenchError("AFL++ is missing. Run: scripts/install-packages peers")


def backtalk(
    program: list[str], options: list[str], seconds: float, folder: Path
) -> dict[str, Any]:
    command = [str(BACKTALK), "fuzz", *options, "--time", f"{seconds}s"]
    run_pinned([*command, "-o", "out", "--", *program], folder, {0, 1})
    return dict(json.loads((folder / "out/stats.json").read_text()))


def afl_environment(flight: int) -> dict[str, str]:
    quiet = ["NO_UI", "NO_AFFINITY", "SKIP_CPUFREQ", "I_DONT_CARE_ABOUT_MISSING_CRASHES"]
    return os.environ | {f"AFL_{name}": "1" for name in quiet} | {"FLIGHT": str(flight)}


def afl(program: list[str], flight: int, seconds: float, folder: Path) -> dict[str, str]:
    """The program is linked with afl_flight.c. Its live flight is the seed."""
    env = afl_environment(flight)
    (folder / "in").mkdir()
    (folder / "in/seed").write_bytes(subprocess.check_output(program, env=env | {"SAVE": "1"}))
    command = ["afl-fuzz", "-i", "in", "-o", "out", "-V", str(round(seconds))]
    run_pinned([*command, "-c", program[0] + CMPLOG, "--", *program], folder, {0}, env=env)
    lines = (folder / "out/default/fuzzer_stats").read_text().splitlines()
    return {key.strip(): value for key, _, value in (line.partition(":") for line in lines)}
