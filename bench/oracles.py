"""what the oracles for bugs that do not crash cost in speed"""

import sys

from .depth.targets import description_of
from .measure import fuzz
from .servers import Server
from .settings import Settings
from .table import print_table, spread

ON_BY_DEFAULT = (
    "memory-leak",
    "descriptor-leak",
    "uninitialized-reply",
    "memory-before-login",
    "reply-backlog",
    "command-injection",
    "auth-bypass",
    "plaintext-injection",
)


def rate(settings: Settings, server: Server, seed: int, turned_off: tuple[str, ...]) -> float:
    options = ["--random-seed", str(seed), *description_of(server)]
    options += [f"--no-oracle={name}" for name in turned_off]
    with settings.launch(server) as launch:
        return fuzz(launch, settings.seconds, *options).per_second("execs")


def measure(settings: Settings, server: Server) -> dict[str, str]:
    on, off = [], []
    for seed in range(1, settings.runs + 1):
        print(f"{settings.program(server)}: run {seed}", file=sys.stderr)
        on.append(rate(settings, server, seed, ()))
        off.append(rate(settings, server, seed, ON_BY_DEFAULT))
    return {
        "With them, execs/s": spread(on),
        "Without, execs/s": spread(off),
        "With / without": spread((a / b for a, b in zip(on, off)), ".2f"),
    }


def run(settings: Settings) -> None:
    print_table("Oracles", {server.name: measure(settings, server) for server in settings.servers})
