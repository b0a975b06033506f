"""Wall and CPU time of a run, so that one on a busy machine can be told from one on an idle one.

getrusage() would miss the server: nobody waits for the processes that end with the sandbox.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

SAMPLE_SECONDS = 0.25


@dataclass
class Spent:
    wall_seconds: float = 0
    cpu_seconds: float = 0  # too low: what ends unwaited for loses the time since its last sample


def ticks_below(process: Path) -> int:
    """Of the process's descendants, both the living and those that were waited for."""
    try:
        children = " ".join(path.read_text() for path in process.glob("task/*/children")).split()
        return sum(map(ticks_of, (Path("/proc", child) for child in children)))
    except (FileNotFoundError, ProcessLookupError):
        return 0


def ticks_of(process: Path) -> int:
    try:
        fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, fields[11:15])) + ticks_below(process)  # utime, stime, cutime, cstime


@contextmanager
def stopwatch() -> Iterator[Spent]:
    """Times the processes that the block starts."""
    spent, done, start = Spent(), Event(), time.monotonic()

    def sample() -> None:
        before = 0
        while not done.wait(SAMPLE_SECONDS):
            now = ticks_below(Path("/proc/self"))
            spent.cpu_seconds += max(0, now - before) / os.sysconf("SC_CLK_TCK")
            before = now

    sampler = Thread(target=sample)
    sampler.start()
    try:
        yield spent
    finally:
        done.set()
        sampler.join()
        spent.wall_seconds = time.monotonic() - start
