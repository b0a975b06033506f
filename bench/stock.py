"""the fifteen stock binaries under `auto`, with `fork` and `socket` beside it"""

import os
import sys
from statistics import median

from .measure import Run, fuzz
from .servers import SERVERS
from .servers.build import build, unpack
from .servers.example import EXAMPLES, REWINDING, options_for
from .settings import Settings
from .table import print_rows, spread


def series(
    settings: Settings, name: str, executor: str, seconds: float, count: int, built: bool = False
) -> list[Run]:
    server, runs = SERVERS[name], []
    for seed in range(1, count + 1):
        print(f"{name}: {executor}, run {seed}", file=sys.stderr)
        with settings.launch(server, build(server) if built else unpack(server)) as launch:
            options = [*options_for(name), "--executor", executor, "--random-seed", str(seed)]
            runs.append(fuzz(launch, seconds, *options))
    return runs


def rates(runs: list[Run]) -> list[float]:
    return [run.per_second("execs") for run in runs]


def measure(settings: Settings, name: str) -> dict[str, str]:
    (seeded,) = series(settings, name, "auto", 0.001, 1)
    runs = series(settings, name, "auto", settings.seconds, settings.runs)
    row = {
        "Executor": ", ".join(sorted({f"`{run.stats['executor']}`" for run in runs})),
        "Execs/s": spread(rates(runs)),
        "Stability": spread((run.stats["stability"] for run in runs), ".1%"),
        "Blocks, seeds": f"{seeded.stats['blocks']:,}",
        "Blocks, run": spread(run.stats["blocks"] for run in runs),
        "Findings": str(sum(run.stats["findings"] for run in runs)),
    }
    if name in REWINDING:
        forked = median(rates(series(settings, name, "fork", settings.seconds, settings.runs)))
        row["Times `fork`"] = f"{median(rates(runs)) / forked:.1f}" if forked else ""
    if name in ("dnsmasq", "mosquitto"):
        for label, built in {"`socket`, execs/s": False, "The same, built": True}.items():
            real = series(settings, name, "socket", settings.seconds, settings.runs, built)
            row[label] = spread(rates(real))
    return row


def run(settings: Settings) -> None:
    names = [name for name in EXAMPLES if name in (settings.chosen or EXAMPLES)]
    names = [name for name in names if name != "pure-ftpd" or os.geteuid() == 0]
    print_rows("Stock binaries", {name: measure(settings, name) for name in names})
