"""what a description costs in speed, and what the one of TLS gains in depth"""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from .measure import BenchError, Run, fuzz
from .servers import SERVERS, Launch, Server
from .servers.build import BACKTALK
from .settings import Settings
from .table import print_table, spread

DESCRIPTIONS = {
    "dnsmasq": ["-p", "dns"],
    "mosquitto": ["-p", "mqtt"],
    "proftpd": ["-p", "ftp", "--set", "user=fuzzing", "--set", "password=fuzzing"],
}


def backtalk(*args: str | Path) -> str:
    done = subprocess.run([BACKTALK, *args], capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise BenchError(f"`backtalk {args[0]}` exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def start_up(launch: Launch, *options: str) -> float:
    """The seconds until the first case, which go into the dry run and the seeds."""
    folder = launch.folder / "start"
    folder.mkdir()
    return float(fuzz(replace(launch, folder=folder), 60, *options, "--execs", "1")
                 .stats["elapsed_s"])


def run_both(settings: Settings, server: Server, seed: int, *options: str) -> tuple[Run, Run]:
    """With and without the description, from the same messages: the server's seeds and its own."""
    description = DESCRIPTIONS[server.name]
    runs = []
    for choice in (description, ["--no-guess"]):
        with settings.launch(server) as launch:
            first = launch.folder / "first"
            backtalk("fuzz", *description, *launch.options, "-i", launch.seeds, "-o", first,
                     "--execs", "1", "--", *launch)
            launch = replace(launch, seeds=first / "corpus")
            chosen = ["--random-seed", str(seed), *choice, *options]
            done = fuzz(launch, settings.seconds, *chosen)
            runs.append(replace(done, stats=done.stats | {"start_s": start_up(launch, *chosen)}))
    return runs[0], runs[1]


def ratio(described: Run, plain: Run) -> float:
    return described.per_second("execs") / plain.per_second("execs")


def ratio_once_started(described: Run, plain: Run, counted: str) -> float:
    """Start-up, and a crash that only one of them finds, are a large part of a short run."""
    def rate(stats: dict[str, float]) -> float:
        return stats[counted] / (stats["elapsed_s"] * (1 - stats["crash_share"]) - stats["start_s"])
    return rate(described.stats) / rate(plain.stats)


def ratio_at_equal_work(described: Run, plain: Run) -> float:
    """Had the server spent as long on each plain case as it did on each described one. All other
    time that described cases take, in the fuzzer and in rewinding, counts against the description.
    """
    outside_server = (1 - plain.stats["target_share"]) / plain.per_second("execs")
    return float(outside_server * described.per_second("execs") + described.stats["target_share"])


def measure_cost(settings: Settings, server: Server) -> dict[str, str]:
    """Sequence mutation changes no message, so with it alone both runs send the same ones. A
    described case may hold more of them, which the ratio of messages allows for."""
    same, whole = [], []
    for seed in range(1, settings.runs + 1):
        print(f"{server.name}: with and without a description, run {seed}", file=sys.stderr)
        same.append(run_both(settings, server, seed, "--strategies", "sequence"))
        whole.append(run_both(settings, server, seed))
    rows = {}
    for title, pairs in (("The same messages", same), ("All strategies", whole)):
        rows[f"{title}: with, execs/s"] = spread(a.per_second("execs") for a, _ in pairs)
        rows[f"{title}: without, execs/s"] = spread(b.per_second("execs") for _, b in pairs)
        rows[f"{title}: with / without"] = spread((ratio(*pair) for pair in pairs), ".2f")
    for counted in ("execs", "messages"):
        title = f"The same messages, less start-up and crashes: {counted}/s, with / without"
        rows[title] = spread((ratio_once_started(*pair, counted) for pair in same), ".2f")
    rows["All strategies, at equal time in the server"] = spread(
        (ratio_at_equal_work(*pair) for pair in whole), ".2f")
    return rows


def libssl_blocks(done: Run) -> int:
    modules = json.loads(backtalk("coverage", "--json", done.folder))["modules"]
    return sum(module["blocks"]["hit"] for module in modules if "libssl" in module["path"])


def record_handshakes(launch: Launch, versions: tuple[str, ...]) -> Launch:
    seeds, port = launch.folder / "recorded", launch.port.split(":")[1]
    client = "; ".join(
        f"echo hello | openssl s_client -connect 127.0.0.1:{port} -tls{version.replace('.', '_')}"
        for version in versions
    )
    backtalk("record", "--client", client, "-o", seeds, "--", *launch)
    return replace(launch, seeds=seeds)


def depth(settings: Settings, versions: tuple[str, ...], seed: int, *options: str) -> int:
    with settings.launch(SERVERS["openssl"]) as launch:
        launch = replace(launch, command=[*launch, "-client_renegotiation"])
        launch = record_handshakes(launch, versions)
        return libssl_blocks(fuzz(launch, settings.seconds, "--random-seed", str(seed), *options))


def measure_depth(settings: Settings, versions: tuple[str, ...]) -> dict[str, str]:
    """Each run starts from a recorded handshake in each of the versions."""
    own = "tls" + versions[0].replace(".", "") if len(versions) == 1 else "tls"
    alone, both, one = [], [], []
    for seed in range(1, settings.runs + 1):
        print(f"TLS {', '.join(versions)}: with and without, run {seed}", file=sys.stderr)
        alone.append(depth(settings, versions, seed, "--no-guess"))
        both.append(depth(settings, versions, seed, "-p", "tls"))
        one.append(both[-1] if own == "tls" else depth(settings, versions, seed, "-p", own))
    return {
        "The recording alone": spread(alone),
        "With `-p tls`": spread(both),
        "`-p tls` / alone": spread((a / b for a, b in zip(both, alone)), ".2f"),
        "With only the recorded versions described": spread(one),
        "Those / alone": spread((a / b for a, b in zip(one, alone)), ".2f"),
    }


def run(settings: Settings) -> None:
    servers = [server for server in settings.servers if server.name in DESCRIPTIONS]
    if servers:
        costs = {server.name: measure_cost(settings, server) for server in servers}
        print_table("The cost of a description", costs)
    recordings: list[tuple[str, ...]] = [(version,) for version in settings.tls_versions]
    if len(recordings) > 1:
        recordings.append(settings.tls_versions)
    depths = {"Recorded: TLS " + " and ".join(versions): measure_depth(settings, versions)
              for versions in recordings}
    print_table("Blocks of libssl covered in `openssl s_server`", depths)
