"""fuzzing a stock binary by breakpoints, against a `backtalk cc` build of the same server"""

import json
import subprocess
import sys
from pathlib import Path

from .measure import BenchError, Run, fuzz
from .servers import Server
from .servers.build import BACKTALK, Variant, build, unpack
from .settings import Settings
from .table import print_table, spread


def edges_reached(settings: Settings, server: Server, corpus: Path) -> float:
    """Both kinds of corpus are counted on the stock binary."""
    program = unpack(server)
    with settings.launch(server, program) as launch:
        command = [str(BACKTALK), "coverage", "--json", "--cover", program.name, *launch.options]
        command += [str(corpus), "--", *launch]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BenchError(f"`{' '.join(command)}` failed:\n{result.stderr}")
    return float(json.loads(result.stdout)["edges"]["hit"])


def measure(settings: Settings, server: Server) -> dict[str, str]:
    programs = {"Stock": unpack(server), "Built": build(server, Variant("clang", False))}
    runs: dict[str, list[Run]] = {kind: [] for kind in programs}
    edges: dict[str, list[float]] = {kind: [] for kind in programs}
    for seed in range(1, settings.runs + 1):
        for kind, program in programs.items():
            print(f"{server.name}: {kind.lower()}, run {seed}", file=sys.stderr)
            with settings.launch(server, program) as launch:
                runs[kind].append(fuzz(launch, settings.seconds, "--random-seed", str(seed)))
                edges[kind].append(edges_reached(settings, server, runs[kind][-1].folder))

    speeds = {kind: [run.per_second("execs") for run in runs[kind]] for kind in runs}
    column: dict[str, str] = {}
    for unit, figures in (("execs/s", speeds), ("edges", edges)):
        column |= {f"{kind}, {unit}": spread(figures[kind]) for kind in programs}
        ratios = (stock / built for stock, built in zip(*figures.values()))
        column[f"Stock / built, {unit}"] = spread(ratios, ".2f")
    return column


def run(settings: Settings) -> None:
    servers = [server for server in settings.servers if server.recipe]
    print_table("Stock binaries", {server.name: measure(settings, server) for server in servers})
