"""Timed runs, each on one core."""

import ast
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .servers import ROOT, Launch
from .servers.build import BACKTALK, BUILD


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    folder: Path
    stats: dict[str, Any]
    peak_bytes: int  # of the fuzzer's own process

    def per_second(self, field: str) -> float:
        return float(self.stats[field] / self.stats["elapsed_s"])


def as_in_papers(strategies: str) -> list[str]:
    """The options that leave only random mutation, guided by edges."""
    feedback = ["--no-comparisons", "--no-feedback=headroom,sizes,loops,depth"]
    return [f"--strategies={strategies}", "--faults=none", *feedback]


def pin_to_one_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def peak_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) << 10 if found else 0


def run_pinned(command: list[str], folder: Path, statuses: set[int], **options: Any) -> int:
    """Returns the process's peak memory, sampled, since wait4() would mix in the target's."""
    log, peak = folder / "log", 0
    with log.open("w") as out, subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=out,
        stderr=out,
        preexec_fn=pin_to_one_core,
        **options,
    ) as process:
        while process.returncode is None:
            peak = max(peak, peak_bytes(process.pid))
            try:
                process.wait(0.25)
            except subprocess.TimeoutExpired:
                pass
    if process.returncode not in statuses:
        tail = log.read_text(errors="replace")[-2000:]
        raise BenchError(f"`{' '.join(command)}` exited with {process.returncode}:\n{tail}")
    return peak


def keep_findings(launch: Launch, out: Path) -> None:
    for finding in out.glob("findings/*"):
        kept = shutil.copytree(finding, BUILD / "bench-findings" / finding.name, dirs_exist_ok=True)
        print(f"A finding in {launch.command[0]}: {kept}", file=sys.stderr)


def fuzz(
    launch: Launch,
    seconds: float,
    *options: str,
    under: Sequence[str] = (),
    program: Path = BACKTALK,
) -> Run:
    """The run's folder lasts as long as the launch's. Its findings are kept in the build folder.
    `under` is a command that runs the fuzzer."""
    out = launch.folder / "out"
    command = [str(program), "fuzz", *launch.options, "-o", str(out)]
    command += ["-i", str(launch.seeds)] if any(launch.seeds.iterdir()) else []
    command += ["--fresh", "--time", f"{seconds}s", *options, "--", *launch]
    peak = run_pinned([*under, *command], launch.folder, {0, 1})
    keep_findings(launch, out)
    return Run(out, json.loads((out / "stats.json").read_text()), peak)


def bare_fork_rate(launch: Launch, seconds: float) -> float:
    """Forks per second of forkloop.c on the first seed, without its last message: the goodbye."""
    library = launch.folder / "forkloop.so"
    flags = ["-O2", "-D_GNU_SOURCE", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, str(ROOT / "bench/forkloop.c"), "-o", str(library)], check=True)
    lines = min(launch.seeds.iterdir()).read_text().splitlines()
    messages = [ast.literal_eval("b" + line[2:]) for line in lines if line.startswith("> ")][:-1]
    for index, message in enumerate(messages):
        (launch.folder / str(index)).write_bytes(message)
    (launch.folder / "rate").write_bytes(struct.pack("d", 0))
    env = os.environ | launch.env
    env["LD_PRELOAD"] = str(library)
    env["FORKLOOP"] = f"{launch.port.replace(':', ' ')} {seconds / len(messages)}"
    env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    run_pinned(launch.command, launch.folder, {0}, env=env)
    (rate,) = struct.unpack("d", (launch.folder / "rate").read_bytes())
    if not rate:
        raise BenchError(f"The fork loop did not end:\n{(launch.folder / 'log').read_text()}")
    return float(rate)
