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


def rate(settings: Settings, server: Server, seed: int, described: bool) -> float:
    """Both kinds of run start from the same messages: the server's seeds and the description's."""
    description = DESCRIPTIONS[server.name]
    with settings.launch(server) as launch:
        first = launch.folder / "first"
        backtalk("fuzz", *description, *launch.options, "-i", launch.seeds, "-o", first,
                 "--execs", "1", "--", *launch)
        options = ["--random-seed", str(seed), *(description if described else ["--no-guess"])]
        done = fuzz(replace(launch, seeds=first / "corpus"), settings.seconds, *options)
        return done.per_second("execs")


def measure_cost(settings: Settings, server: Server) -> dict[str, str]:
    pairs = []
    for seed in range(1, settings.runs + 1):
        print(f"{server.name}: with and without a description, run {seed}", file=sys.stderr)
        pairs.append((rate(settings, server, seed, True), rate(settings, server, seed, False)))
    return {
        "With a description, execs/s": spread(pair[0] for pair in pairs),
        "Without, execs/s": spread(pair[1] for pair in pairs),
        "With / without": spread((a / b for a, b in pairs), ".2f"),
    }


def libssl_blocks(done: Run) -> int:
    modules = json.loads(backtalk("coverage", "--json", done.folder))["modules"]
    return sum(module["blocks"]["hit"] for module in modules if "libssl" in module["path"])


def record_handshake(launch: Launch, version: str) -> Launch:
    seeds, port = launch.folder / "recorded", launch.port.split(":")[1]
    only = "-tls" + version.replace(".", "_")
    client = f"echo hello | openssl s_client -connect 127.0.0.1:{port} {only}"
    backtalk("record", "--client", client, "-o", seeds, "--", *launch)
    return replace(launch, seeds=seeds)


def depth(settings: Settings, version: str, seed: int, described: bool) -> int:
    with settings.launch(SERVERS["openssl"]) as launch:
        launch = replace(launch, command=[*launch, "-client_renegotiation"])
        options = ["-p", "tls" + version.replace(".", "")] if described else ["--no-guess"]
        options += ["--random-seed", str(seed)]
        return libssl_blocks(fuzz(record_handshake(launch, version), settings.seconds, *options))


def measure_depth(settings: Settings, version: str) -> dict[str, str]:
    pairs = []
    for seed in range(1, settings.runs + 1):
        print(f"TLS {version}: with and without the description, run {seed}", file=sys.stderr)
        pairs.append((depth(settings, version, seed, True), depth(settings, version, seed, False)))
    return {
        "With the description": spread(pair[0] for pair in pairs),
        "A recorded handshake alone": spread(pair[1] for pair in pairs),
        "With / alone": spread((a / b for a, b in pairs), ".2f"),
    }


def run(settings: Settings) -> None:
    servers = [server for server in settings.servers if server.name in DESCRIPTIONS]
    if servers:
        costs = {server.name: measure_cost(settings, server) for server in servers}
        print_table("The cost of a description", costs)
    depths = {f"TLS {name}": measure_depth(settings, name) for name in settings.tls_versions}
    print_table("Blocks of libssl covered in `openssl s_server`", depths)
