"""distinct planted bugs that each schedule finds, against AFL++ on each single flight"""

import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from ..servers import ROOT
from ..servers.build import BACKTALK, BUILD
from ..settings import Settings
from ..table import print_rows, spread
from . import fuzzers
from .fuzzers import AFL_BUILDS, FLIGHTS, SCHEDULES

HERE = Path(__file__).parent


def compile_with(compiler: str, name: str, *sources: Path, **variables: str) -> str:
    program = BUILD / f"planted-{name}"
    command = [compiler, "-O1", "-g", f"-I{ROOT}/runtime/include", "-o", str(program)]
    command += map(str, [HERE / "planted.c", *sources])
    subprocess.run(command, check=True, env=os.environ | variables)
    return str(program)


def found_by_backtalk(program: str, schedule: str, seconds: float) -> int:
    """Each bug has a function of its own, and so a finding of its own."""
    with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as folder:
        stats = fuzzers.backtalk([program], ["--schedule", schedule], seconds, Path(folder))
        return int(stats["findings"])


def found_by_afl(program: str, flight: int, seconds: float) -> set[bytes]:
    env = fuzzers.afl_environment(flight)
    with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as folder:
        fuzzers.afl([program], flight, seconds, Path(folder))
        crashes = [path.read_bytes() for path in Path(folder).glob("out/default/crashes/id*")]
    ends = (subprocess.run(program, input=each, env=env, capture_output=True) for each in crashes)
    return {end.stderr for end in ends if end.returncode < 0}


def run(settings: Settings) -> None:
    fuzzers.require_afl()
    ours = compile_with(f"{BACKTALK}-cc", "backtalk")
    theirs, _cmplog = (
        compile_with("afl-clang-fast", f"afl{ending}", HERE / "afl_flight.c", **variables)
        for ending, variables in AFL_BUILDS.items()
    )
    counts: dict[str, list[int]] = defaultdict(list)
    for _ in range(settings.runs):
        for name in SCHEDULES:
            counts[name].append(found_by_backtalk(ours, name, settings.seconds))
        bugs = [found_by_afl(theirs, flight, settings.seconds) for flight in FLIGHTS]
        for flight, found in zip(FLIGHTS, bugs):
            counts[f"AFL++, flight {flight}"].append(len(found))
        counts["AFL++, in four times the time"].append(len(set().union(*bugs)))
    print_rows("Planted bugs, of 8", {name: {"found": spread(n)} for name, n in counts.items()})
