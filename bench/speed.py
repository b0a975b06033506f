"""rewind against fork, and fork against a bare fork loop"""

import sys
from collections import Counter
from dataclasses import replace

from .depth.targets import description_of
from .measure import Run, bare_fork_rate, fuzz
from .servers import Server
from .settings import Settings
from .table import print_table, spread

# forkloop.c knows the ways in which these wait.
FORK_LOOP_SERVERS = ("dnsmasq", "mosquitto", "proftpd")


def spent_workers(runs: list[Run]) -> str:
    reasons: Counter[str] = Counter()
    for run in runs:
        reasons.update(run.stats["workers_spent"])
    execs = sum(run.stats["execs"] for run in runs)
    common = [f"{name} {count / execs * 1e6:,.0f}" for name, count in reasons.most_common(3)]
    return ", ".join(common) or "none"


def race(settings: Settings, server: Server, seed: int) -> tuple[Run, Run]:
    """One run of rewind and one of fork, close in time, so that any drift hits both."""
    runs = []
    for executor in ("rewind", "fork"):
        print(f"{settings.program(server)}: {executor}, run {seed}", file=sys.stderr)
        with settings.launch(server) as launch:
            options = ["--executor", executor, "--random-seed", str(seed)]
            options += description_of(server)
            runs.append(fuzz(launch, settings.seconds, *options))
    return runs[0], runs[1]


def compare(races: list[tuple[Run, Run]], build: str = "") -> dict[str, str]:
    rates = [(rewind.per_second("execs"), fork.per_second("execs")) for rewind, fork in races]
    return {
        f"`rewind`{build}, execs/s": spread(rewind for rewind, _ in rates),
        f"`fork`{build}, execs/s": spread(fork for _, fork in rates),
        f"`rewind` / `fork`{build}": spread((rewind / fork for rewind, fork in rates), ".1f"),
    }


def measure(settings: Settings, server: Server) -> dict[str, str]:
    seeds = range(1, settings.runs + 1)
    races, bare = [], []
    for seed in seeds:
        races.append(race(settings, server, seed))
        if server.name in FORK_LOOP_SERVERS:
            with settings.launch(server) as launch:
                bare.append(bare_fork_rate(launch, min(settings.seconds, 3)))

    rows, fast = compare(races), [rewind for rewind, _ in races]
    if bare:
        rows["Bare fork loop, forks/s"] = spread(bare)
        for unit in ("forks", "execs"):  # the reruns that check and trim a find are no execs
            shares = (fork.per_second(unit) / loop for (_, fork), loop in zip(races, bare))
            rows[f"`fork` / bare loop, in {unit}"] = spread(shares, ".2f")
    rows["`rewind`, messages/s"] = spread(run.per_second("messages") for run in fast)
    rows["`rewind`, time in the target"] = spread((r.stats["target_share"] for r in fast), ".0%")
    rows["Workers spent in a million execs"] = spent_workers(fast)
    rows["Fuzzer's peak memory, MB"] = spread(run.peak_bytes / 2**20 for run in fast)
    if settings.variant and not settings.variant.asan and server.recipe:
        variant = replace(settings.variant, asan=True)
        sanitized = replace(settings, variant=variant, seconds=settings.seconds / 2)
        rows |= compare([race(sanitized, server, seed) for seed in seeds], " with ASan")
    return rows


def run(settings: Settings) -> None:
    print_table("Speed", {server.name: measure(settings, server) for server in settings.servers})
