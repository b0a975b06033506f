"""Each fuzzer gets one core, the same time, seeds and configuration, and leaves conversations."""

import ast
import os
import re
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean

from ..measure import fuzz, run_pinned
from ..servers import Launch
from ..servers.build import build
from .judge import JAIL, Coverage, count, profile_pattern, restore_command
from .targets import HERE, ForAflnet, ForJudge, Target

MAX_MESSAGE = 1 << 20  # as in a .talk file


@dataclass(frozen=True)
class Harvest:
    talks: list[tuple[float, Path]]  # each with the second at which it was found
    execs: int = 0
    messages: int = 0
    findings: int | None = None
    counted: list[Coverage] = field(default_factory=list)  # during the run, in place of talks


@dataclass(frozen=True)
class Contender:
    program: Path
    run: Callable[[Launch, float, int], Harvest]  # takes the seconds, and the run's number
    stamina: int = 1  # it gets this many times the others' time


def write_talk(path: Path, messages: Iterable[bytes]) -> Path:
    path.parent.mkdir(exist_ok=True)
    escaped = ("\\x" + each[:MAX_MESSAGE].hex(" ").replace(" ", "\\x") for each in messages if each)
    path.write_text("".join(f'> "{text}"\n' for text in escaped))
    return path


def found_second(path: Path) -> float:
    note = re.search(r"^found (\d+)(ms|s) ", path.read_text(), re.MULTILINE)
    return int(note[1]) / (1000 if note[2] == "ms" else 1) if note else 0


def seeds_of(launch: Launch) -> list[tuple[float, Path]]:
    return [(0, seed) for seed in sorted(launch.seeds.iterdir())]


def seeds_alone(program: Path) -> Contender:
    return Contender(program, lambda launch, *_: Harvest(seeds_of(launch)))


def backtalk(program: Path, *options: str, seeded: bool = True) -> Contender:
    def run(launch: Launch, seconds: float, number: int) -> Harvest:
        if not seeded:
            launch = replace(launch, seeds=launch.folder / "no-messages")
            launch.seeds.mkdir()
            (launch.seeds / "greeting.talk").write_text("# backtalk conversation 1\n")
        done = fuzz(launch, seconds, "--random-seed", str(number), *options)
        talks = [(found_second(path), path) for path in sorted(done.folder.glob("corpus/*.talk"))]
        return Harvest(talks, done.stats["execs"], done.stats["messages"], done.stats["findings"])

    return Contender(program, run)


def aflnet_messages(data: bytes) -> Iterator[bytes]:
    while len(data) >= 4:
        (length,) = struct.unpack_from("<I", data)
        yield data[4 : 4 + length]
        data = data[4 + length :]


def run_aflnet(
    home: Path, launch: Launch, seconds: float, options: str, server_args: tuple[str, ...]
) -> dict[str, str]:
    """Leaves `out` in the launch's folder, and returns its fuzzer_stats."""
    folder = launch.folder
    (folder / "in").mkdir()
    for seed in launch.seeds.iterdir():
        lines = (line for line in seed.read_text().splitlines() if line.startswith("> "))
        raw = b"".join(ast.literal_eval("b" + line[2:]) for line in lines)
        (folder / "in" / seed.stem).write_bytes(raw)
    clean = folder / "clean"
    clean.write_text(f"#!/bin/sh\n{restore_command(launch)}\n")
    clean.chmod(0o755)

    command = ["timeout", "-k", "10", "-s", "INT", str(seconds), str(home / "afl-fuzz")]
    command += ["-d", "-i", "in", "-o", "out", "-m", "none", "-t", "5000+", "-c", str(clean)]
    command += ["-N", launch.port.replace(":", "://127.0.0.1/")]
    command += [option.replace("$AFLNET", str(home)) for option in options.split()]
    command += ["-D", "10000", "-q", "3", "-s", "3", "-E", "-K", "-R", "--", *launch]
    command += server_args
    quiet = ["NO_UI", "NO_AFFINITY", "SKIP_CPUFREQ", "I_DONT_CARE_ABOUT_MISSING_CRASHES"]
    env = os.environ | launch.env | {f"AFL_{name}": "1" for name in quiet}
    run_pinned([JAIL, str(folder), *command], folder, {124, 137}, env=env)
    return dict(re.findall(r"(\w+) *: (.*)", (folder / "out/fuzzer_stats").read_text()))


def aflnet(target: Target, home: Path, stamina: int) -> Contender:
    """`home` holds a built AFLNet."""

    def run(launch: Launch, seconds: float, _: int) -> Harvest:
        folder, start = launch.folder, time.time()
        stats = run_aflnet(home, launch, seconds, target.aflnet or "", target.aflnet_args)
        talks = seeds_of(launch)  # it may cut them into other messages
        lengths = []
        for number, path in enumerate(sorted(folder.glob("out/replayable-queue/id*"))):
            messages = list(aflnet_messages(path.read_bytes()))
            lengths.append(len(messages))
            talk = write_talk(folder / f"talks/{number}.talk", messages)
            talks.append((path.stat().st_mtime - start, talk))
        execs = int(stats["execs_done"])
        sent = round(execs * mean(lengths))  # it counts none, so its queue stands for its cases
        return Harvest(talks, execs, sent, int(stats["unique_crashes"]))

    return Contender(build(target.server, ForAflnet(str(home / "afl-clang-fast"))), run, stamina)


def boofuzz(target: Target, python: Path, shares: tuple[float, ...]) -> Contender:
    """`python` can import boofuzz. It keeps no corpus, and its cases are too many to replay. So it
    fuzzes the judge's own build, whose coverage is read at these shares of the time."""

    def run(launch: Launch, seconds: float, _: int) -> Harvest:
        command = [JAIL, str(launch.folder), str(python), str(HERE / "run_boofuzz.py")]
        command += [str(target.paper), "greets" if target.protocol == "ftp" else ""]
        command += [launch.port.split(":")[1], str(seconds), *launch]
        env = os.environ | launch.env | {"LLVM_PROFILE_FILE": profile_pattern(launch)}
        counted = []
        with ThreadPoolExecutor() as pool:
            fuzzing = pool.submit(run_pinned, command, launch.folder, {0}, env=env)
            while not (launch.folder / "started").exists() and not fuzzing.done():
                time.sleep(0.1)
            start = time.monotonic()
            for share in shares:
                left = max(start + share * seconds - time.monotonic(), 0)
                if wait([fuzzing], left if share < 1 else None).done:
                    fuzzing.result()
                counted.append(count(launch))
        return Harvest([], counted=counted)

    return Contender(build(target.server, ForJudge()), run)
