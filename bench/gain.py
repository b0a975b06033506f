"""blocks reached with a description, over those reached from a real client's recording"""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from .bugs.stopwatch import SAMPLE_SECONDS, stopwatch
from .described import backtalk
from .measure import BenchError, keep_findings
from .pairings import PAIRINGS, REPRESENTATIVES, Pairing
from .servers import SERVERS, Launch, Server
from .servers.build import BACKTALK, unpack
from .settings import Settings
from .table import print_rows, spread

# A run that mostly waits, and so gets little processor time, ends after this many times as long.
PATIENCE = 100


def client_command(pairing: Pairing, launch: Launch) -> str:
    lines = [f"cd {shlex.quote(str(launch.folder))}"]
    if packages := pairing.client_packages:
        root = unpack(Server(f"client-{packages[0]}", "", packages, ".", ""))
        lines += [
            f"export CLIENT={shlex.quote(str(root))}",
            'export PATH="$CLIENT/usr/bin:$CLIENT/usr/sbin:$PATH"',
            'export LD_LIBRARY_PATH="$CLIENT/usr/lib/x86_64-linux-gnu"',
        ]
    return "\n".join([*lines, pairing.client])


def record(pairing: Pairing, launch: Launch) -> Path:
    if not pairing.client:
        return launch.seeds
    seeds = launch.folder / "recorded"
    backtalk("record", *launch.options, *pairing.plain, "--client", client_command(pairing, launch),
             "-o", seeds, "--", *launch)
    return seeds


def fuzz_for(launch: Launch, cpu_seconds: float, *options: str) -> dict[str, Any]:
    """Counts the processor time of the fuzzer and the server, so that the machine may be busy."""
    out, log = launch.folder / "out", launch.folder / "log"
    shutil.rmtree(out, ignore_errors=True)
    command = [str(BACKTALK), "fuzz", *launch.options, "-o", str(out), *options]
    command += ["--time", f"{PATIENCE * cpu_seconds}s", "--", *launch]
    with log.open("w") as output, stopwatch() as spent, subprocess.Popen(
        command, cwd=launch.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
    ) as process:
        while process.poll() is None and spent.cpu_seconds < cpu_seconds:
            time.sleep(SAMPLE_SECONDS)
        process.send_signal(signal.SIGINT)
    if process.returncode not in (0, 1):
        tail = log.read_text(errors="replace")[-2000:]
        raise BenchError(f"`{shlex.join(command)}` exited with {process.returncode}:\n{tail}")
    keep_findings(launch, out)
    return dict(json.loads((out / "stats.json").read_text()), cpu_s=spent.cpu_seconds)


def measure(settings: Settings, pairing: Pairing) -> dict[str, str]:
    """The run with the description gets no seeds."""
    server = SERVERS[pairing.server]
    described, recorded = [], []
    with settings.launch(server, unpack(server)) as launch:
        alone = ["--no-guess", "-i", str(record(pairing, launch)), *pairing.plain]
        for number in range(1, settings.runs + 1):
            print(f"{pairing.title}: with and without, run {number}", file=sys.stderr)
            seed = ["--random-seed", str(number)]
            described.append(fuzz_for(launch, settings.seconds, *seed, *pairing.described))
            recorded.append(fuzz_for(launch, settings.seconds, *seed, *alone))
    ratios = [a["blocks"] / b["blocks"] for a, b in zip(described, recorded)]
    return {
        "Execs, with": spread(run["execs"] for run in described),
        "Execs, without": spread(run["execs"] for run in recorded),
        "Executor": ", ".join(sorted({f"`{run['executor']}`" for run in described + recorded})),
        "Time, s": spread(run["cpu_s"] for run in described + recorded),
        "Description": spread(run["blocks"] for run in described),
        "Recording": spread(run["blocks"] for run in recorded),
        "Ratio": spread(ratios, ".2f"),
    }


def run(settings: Settings) -> None:
    """Each row is also shown as it comes, since the whole takes long."""
    rows = {}
    for name in settings.chosen or REPRESENTATIVES:
        pairing = next((each for each in PAIRINGS if each.server == name and each.measured), None)
        if not pairing:
            raise BenchError(f"{name} has no recorded client; see bench/pairings.py")
        rows[pairing.title] = measure(settings, pairing)
        print(f"{pairing.title}: {rows[pairing.title]}", file=sys.stderr)
    print_rows(f"Blocks reached in {settings.seconds:g} s of processor time", rows)
