"""distinct planted bugs that each schedule finds, against AFL++ on each single flight"""

import os
import subprocess
import tempfile
from pathlib import Path

from ..servers import ROOT
from ..servers.build import BACKTALK, BUILD
from ..settings import Settings
from ..table import print_rows, spread
from . import fuzzers
from .fuzzers import FLIGHTS, SCHEDULES

HERE = Path(__file__).parent


def compile_with(compiler: str, *sources: Path) -> str:
    program = BUILD / f"planted-{Path(compiler).name}"
    command = [compiler, "-O1", "-g", f"-I{ROOT}/runtime/include", "-o", str(program)]
    command += map(str, [HERE / "planted.c", *sources])
    subprocess.run(command, check=True, env=os.environ | {"AFL_QUIET": "1"})
    return str(program)


def found_by_backtalk(program: str, schedule: str, seconds: float) -> int:
    """Each bug has a function of its own, and so a finding of its own."""
    with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as folder:
        return int(fuzzers.backtalk([program], schedule, seconds, Path(folder))["findings"])


def found_by_afl(program: str, flight: int, seconds: float) -> set[bytes]:
    env = fuzzers.afl_environment(flight)
    with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as folder:
        fuzzers.afl([program], flight, seconds, Path(folder))
        crashes = [path.read_bytes() for path in Path(folder).glob("out/default/crashes/id*")]
    ends = (subprocess.run(program, input=each, env=env, capture_output=True) for each in crashes)
    return {end.stderr for end in ends if end.returncode < 0}


def run(settings: Settings) -> None:
    fuzzers.require_afl()
    ours = compile_with(f"{BACKTALK}-cc")
    theirs = compile_with("afl-clang-fast", HERE / "afl_flight.c")
    seconds, runs = settings.seconds, range(settings.runs)
    counts = {name: [found_by_backtalk(ours, name, seconds) for _ in runs] for name in SCHEDULES}
    bugs = [[found_by_afl(theirs, flight, seconds) for _ in runs] for flight in FLIGHTS]
    counts |= {f"AFL++, flight {n}": list(map(len, found)) for n, found in zip(FLIGHTS, bugs)}
    counts["AFL++, in four times the time"] = [len(set().union(*found)) for found in zip(*bugs)]
    print_rows("Planted bugs, of 8", {name: {"found": spread(n)} for name, n in counts.items()})
