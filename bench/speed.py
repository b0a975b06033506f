"""rewind against fork, and fork against a bare fork loop"""

import sys
from collections import Counter

from .measure import Run, bare_fork_rate, fuzz
from .servers import Server
from .settings import Settings
from .table import print_table, spread


def spent_workers(runs: list[Run]) -> str:
    reasons: Counter[str] = Counter()
    for run in runs:
        reasons.update(run.stats["workers_spent"])
    execs = sum(run.stats["execs"] for run in runs)
    common = [f"{name} {count / execs * 1e6:,.0f}" for name, count in reasons.most_common(3)]
    return ", ".join(common) or "none"


def measure(settings: Settings, server: Server) -> dict[str, str]:
    runs: dict[str, list[Run]] = {"rewind": [], "fork": []}
    bare = []
    for seed in range(1, settings.runs + 1):  # by turns, so that a drift of the machine hits all
        for executor in runs:
            print(f"{server.name}: {executor}, run {seed}", file=sys.stderr)
            with settings.launch(server) as launch:
                options = ["--executor", executor, "--random-seed", str(seed)]
                runs[executor].append(fuzz(launch, settings.seconds, *options))
        if server.recipe:  # the loop knows only the ways in which these wait
            with settings.launch(server) as launch:
                bare.append(bare_fork_rate(launch, min(settings.seconds, 5)))

    rewind, fork = ([run.per_second("execs") for run in runs[name]] for name in runs)
    fast = runs["rewind"]
    return {
        "`rewind`, execs/s": spread(rewind),
        "`fork`, execs/s": spread(fork),
        "Bare fork loop, forks/s": spread(bare) if bare else "",
        "`rewind` / `fork`": spread((a / b for a, b in zip(rewind, fork)), ".1f"),
        "`fork` / bare loop": spread((a / b for a, b in zip(fork, bare)), ".2f") if bare else "",
        "`rewind`, messages/s": spread(run.per_second("messages") for run in fast),
        "`rewind`, time in the target": spread((run.stats["target_share"] for run in fast), ".0%"),
        "Workers spent in a million execs": spent_workers(fast),
        "Fuzzer's peak memory, MB": spread(run.peak_bytes / 2**20 for run in fast),
    }


def run(settings: Settings) -> None:
    print_table("Speed", {server.name: measure(settings, server) for server in settings.servers})
