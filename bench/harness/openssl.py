"""The OpenSSL harness under each schedule, against AFL++ on each single flight"""

import ast
import os
import re
import struct
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from ..measure import BenchError, as_in_papers
from ..servers import ROOT
from ..servers.build import BACKTALK, DEFAULT_FOLDER
from ..settings import Settings
from ..table import print_rows, spread
from . import fuzzers
from .fuzzers import AFL_BUILDS, FLIGHTS, SCHEDULES

EXAMPLE = ROOT / "examples/openssl-harness"
HERE = Path(__file__).parent
FOLDER = DEFAULT_FOLDER / "openssl-harness"
QUOTED = re.compile(r'"(\\.|[^"\\])*"')

# Backtalk's options, by the name that --contender takes.
SETUPS = {name: ["--schedule", name] for name in SCHEDULES} | {
    "yfuzz": ["--schedule", "profile", *as_in_papers("content")],
    "described": ["-p", "tls"],
}

# What replaces each flight; None lets the live one through.
Chain = list[bytes | None]


@dataclass
class Outcome:
    """One run. The dictionaries are by flight."""

    chains: list[Chain]
    execs_per_second: float
    crashes: int
    cycles: dict[int, int]
    seconds: dict[int, float]
    switch_share: float | None = None
    edges: dict[int, set[int]] = field(default_factory=dict)

    @property
    def union(self) -> set[int]:
        return set().union(*self.edges.values())

    def unique(self, flight: int) -> set[int]:
        return self.edges[flight].difference(*(e for f, e in self.edges.items() if f != flight))


def link(name: str, compiler: str, libraries: str, *sources: Path, **variables: str) -> None:
    folders = [ROOT / "runtime/include", FOLDER / libraries / "include", FOLDER / "source/include"]
    command = [compiler, "-O2", *(f"-I{folder}" for folder in folders), "-o", str(FOLDER / name)]
    command += map(str, [EXAMPLE / "harness.c", HERE / "fixed_random.c", *sources])
    command += [str(FOLDER / libraries / library) for library in ("libssl.a", "libcrypto.a")]
    subprocess.run(command, check=True, env=os.environ | variables)


def build_libraries(name: str, compiler: str, **variables: str) -> None:
    env = {"MAKEFLAGS": f"-j{os.cpu_count()}"} | os.environ | variables
    subprocess.run([EXAMPLE / "build-openssl", FOLDER, name, compiler], check=True, env=env)


def build() -> None:
    """The judge counts the edges of the objects that `backtalk cc` made, without the runtime."""
    fuzzers.require_afl()
    build_libraries("backtalk", f"{BACKTALK}-cc")
    link("for-backtalk", f"{BACKTALK}-cc", "backtalk")
    link("judge", "clang", "backtalk", HERE / "judge.c")
    for ending, variables in AFL_BUILDS.items():
        name = f"afl{ending}"
        build_libraries(name, "afl-clang-fast", **variables)
        link(f"for-{name}", "afl-clang-fast", name, HERE / "afl_flight.c", **variables)


def judge(version: str, chains: list[Chain]) -> set[int]:
    data = bytearray()
    unchanged: Chain = []
    for chain in [unchanged, *chains]:
        data += struct.pack("i", len(chain))
        for flight in chain:
            data += struct.pack("i", -1 if flight is None else len(flight)) + (flight or b"")
    done = subprocess.run([FOLDER / "judge", version], input=data, capture_output=True, check=True)
    return {edge for edge, reached in enumerate(done.stdout) if reached}


def last_replaced(chain: Chain) -> int:
    return max((n for n, flight in enumerate(chain, 1) if flight is not None), default=0)


def judged(version: str, outcome: Outcome) -> Outcome:
    """A chain counts for the last flight that it replaces, and any past the fourth for that."""
    for flight in outcome.seconds:
        own = [c for c in outcome.chains if min(last_replaced(c), FLIGHTS[-1]) == flight]
        outcome.edges[flight] = judge(version, own)
    return outcome


def read_chain(path: Path) -> Chain:
    lines = path.read_text().splitlines()
    steps = [line for line in lines if line.startswith(("> ", "pass"))]
    texts = (QUOTED.search(step) if step[0] == ">" else None for step in steps)
    return [ast.literal_eval("b" + text[0]) if text else None for text in texts]


def run_backtalk(version: str, options: list[str], seconds: float) -> Outcome:
    program = [str(FOLDER / "for-backtalk"), version]
    with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as name:
        stats = fuzzers.backtalk(program, options, seconds, Path(name))
        outcome = Outcome(
            [read_chain(path) for path in Path(name).glob("out/corpus/*.talk")],
            stats["execs_per_sec"],
            stats["findings"],
            {},
            {},
            stats["switch_share"],
        )
    for state in stats["state_table"]:
        if state["execs"]:
            flight = min(state["depth"] + 1, FLIGHTS[-1])
            outcome.cycles.setdefault(flight, state["cycles"])
            outcome.seconds[flight] = outcome.seconds.get(flight, 0) + state["time_s"]
    return judged(version, outcome)


def run_afl(version: str, flight: int, seconds: float) -> Outcome:
    program = [str(FOLDER / "for-afl"), version]
    with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as name:
        folder = Path(name)
        stats = fuzzers.afl(program, flight, seconds, folder)
        before: Chain = [None] * (flight - 1)
        chains = [[*before, path.read_bytes()] for path in folder.glob("out/default/queue/id*")]
    rate, cycles = int(stats["execs_done"]) / seconds, int(stats["cycles_done"])
    crashes = int(stats["saved_crashes"])
    return judged(version, Outcome(chains, rate, crashes, {flight: cycles}, {flight: seconds}))


def summary(outcomes: list[Outcome], seed: set[int], best: list[Outcome]) -> dict[str, str]:
    best_total = median(len(outcome.union) for outcome in best)
    total = median(len(outcome.union) for outcome in outcomes)
    shares = [outcome.switch_share for outcome in outcomes if outcome.switch_share is not None]
    return {
        "edges": spread(len(outcome.union) for outcome in outcomes),
        "beyond the seed": f"{total - len(seed):,.0f}",
        "ratio of gains": f"{(total - len(seed)) / max(best_total - len(seed), 1):.2f}",
        "ratio of totals": f"{total / best_total:.2f}",
        "crashes": spread(outcome.crashes for outcome in outcomes),
        "execs/s": f"{median(outcome.execs_per_second for outcome in outcomes):,.0f}",
        "switching": f"{median(shares):.1%}" if shares else "",
    }


def by_flight(outcomes: list[Outcome]) -> dict[str, str]:
    cells = {}
    for flight in FLIGHTS:
        if had := [outcome for outcome in outcomes if flight in outcome.edges]:
            figures = [
                (len(o.edges[flight]), len(o.unique(flight)), o.cycles[flight], o.seconds[flight])
                for o in had
            ]
            cells[f"flight {flight}"] = " / ".join(f"{median(f):,.0f}" for f in zip(*figures))
    return cells


def combined(parts: tuple[Outcome, ...]) -> Outcome:
    """Runs on single flights as one, which took as long as all of them together."""
    rate = sum(part.execs_per_second for part in parts) / len(parts)
    whole = Outcome([], rate, sum(part.crashes for part in parts), {}, {})
    for part in parts:
        whole.cycles |= part.cycles
        whole.seconds |= part.seconds
        whole.edges |= part.edges
    return whole


def race(version: str, settings: Settings) -> dict[str, list[Outcome]]:
    contenders = {name: partial(run_backtalk, version, SETUPS[name]) for name in SETUPS}
    contenders |= {f"afl:{flight}": partial(run_afl, version, flight) for flight in FLIGHTS}
    outcomes = defaultdict(list)
    for _ in range(settings.runs):
        for name, contender in settings.pick(contenders).items():
            outcomes[name].append(contender(settings.seconds))
    return outcomes


def unions(outcomes: dict[str, list[Outcome]]) -> dict[str, list[Outcome]]:
    rows = {}
    for kind in ("only", "afl"):
        singles = [outcomes.get(f"{kind}:{flight}", []) for flight in FLIGHTS]
        if all(singles):
            rows[f"{kind}:1 to 4, in four times the time"] = list(map(combined, zip(*singles)))
    return rows


def compare(version: str, settings: Settings) -> None:
    outcomes = race(version, settings)
    seed = judge(version, [])
    afl = [runs for name, runs in outcomes.items() if name.startswith("afl")]
    best = max(afl, key=lambda runs: median(len(each.union) for each in runs))
    outcomes |= unions(outcomes)
    print_rows(
        f"TLS {version}: the seed has {len(seed):,} edges; ratios are to AFL++'s best flight",
        {name: summary(runs, seed, best) for name, runs in outcomes.items()},
    )
    print_rows(
        f"TLS {version} by flight: edges / edges of no other flight / queue cycles / seconds",
        {name: by_flight(runs) for name, runs in outcomes.items() if len(runs[0].edges) > 1},
    )


def run(settings: Settings) -> None:
    if not any(name.startswith("afl") for name in settings.contenders or ["afl"]):
        raise BenchError("The ratios are to AFL++. Add a contender such as afl:1.")
    build()
    for version in settings.tls_versions:
        compare(version, settings)
