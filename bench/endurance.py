"""the cost of a known crash, resuming a large corpus, and a long run's use of resources"""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import varied
from .bugs.stopwatch import stopwatch
from .depth.targets import TARGETS, description_of
from .measure import BenchError, pin_to_one_core, run_pinned
from .servers import ROOT, Launch
from .servers.build import BACKTALK, unpack
from .settings import Settings
from .table import print_rows, spread

ZOO = ROOT / "examples/zoo"
SHALLOW = ROOT / "tests/targets/shallow.c"
SETTLING_S = 60
CORPUS_SIZES = (1_000, 10_000, 100_000)
CONFIGURATION_COUNTS = (50, 500)
TALKS_PER_CONFIGURATION, EXECS_PER_CONFIGURATION = 20, 1000
SAMPLES = 6
LOOKS = 25  # for each sample


def compile_target(folder: Path, name: str, source: Path, *flags: str) -> str:
    command = [str(BACKTALK), "cc", "-O1", "-g", "-D_GNU_SOURCE", *flags, str(source), "-o", name]
    subprocess.run(command, cwd=folder, check=True)
    return str(folder / name)


def everything(name: str, launch: Launch) -> list[str]:
    """The options for all oracles and faults, and for varied configurations."""
    oracles = ["--oracle=resource-exhaustion", "--oracle=path-escape", f"--root={launch.folder}"]
    return [*oracles, "--faults=net,alloc,io", *varied.permission(name, launch)]


@contextmanager
def fuzzing(arguments: list[str], out: Path) -> Iterator[int]:
    """Gives the process id of a run on one core."""
    command = [str(BACKTALK), "fuzz", "-o", str(out), *arguments]
    with open(f"{out}.log", "w") as log:
        fuzzer = subprocess.Popen(command, stdout=log, stderr=log, preexec_fn=pin_to_one_core)
    with fuzzer:
        try:
            yield fuzzer.pid
        finally:
            fuzzer.terminate()


def totals(out: Path) -> list[float]:
    """Seconds, execs, crashes, and seconds spent on crashes."""
    stats = json.loads((out / "stats.json").read_text())
    crashes = sum(state["crashes"] for state in stats["state_table"])
    return [stats["elapsed_s"], stats["execs"], crashes, stats["crash_share"] * stats["elapsed_s"]]


def late_rates(program: str, seed: Path, seconds: float) -> list[float]:
    """The totals' growth in each second after the first minute, without the seconds themselves."""
    out = Path(f"{program}.out")
    with fuzzing(["-i", str(seed), "--", program], out):
        time.sleep(SETTLING_S)
        before = totals(out)
        time.sleep(seconds)
        took, *grown = (now - then for now, then in zip(totals(out), before))
    return [each / took for each in grown]


def known_crashes(folder: Path, seconds: float) -> None:
    """The fuzzer's own account of the time, and as a check the speed of the mended server."""
    seed = folder / "seed.talk"
    seed.write_text('> "NAME Gerald\\r\\n"\n> "SIZE 12\\r\\n"\n')
    rows = {}
    for label, flags in {"plain": list[str](), "ASan": ["-fsanitize=address"]}.items():
        (execs, crashes, share), (mended, _, _) = (
            late_rates(compile_target(folder, label + mend, SHALLOW, *flags, mend), seed, seconds)
            for mend in ("-UFIXED", "-DFIXED")
        )
        rows[label] = {
            "crashes/s": f"{crashes:,.0f}",
            "share of the time": f"{share:.0%}",
            "execs/s": f"{execs:,.0f}",
            "execs/s without the bug": f"{mended:,.0f}",
            "speed lost": f"{1 - execs / mended:.0%}",
        }
    print_rows("A shallow bug that is known, after the first minute", rows)


def resuming(folder: Path) -> None:
    program = compile_target(folder, "mended", SHALLOW, "-DFIXED")
    command = [str(BACKTALK), "fuzz", "-o", "large", "--execs", "1", "--", program]
    run_pinned(command, folder, {0})
    rows = {}
    for size in CORPUS_SIZES:
        for number in range(len(os.listdir(folder / "large/corpus")), size):
            text = f'found 1s exec 1\n> "NAME {number}"\n> "SIZE {number}"\n'
            (folder / f"large/corpus/{number:06}.talk").write_text(text)
        start = time.monotonic()
        run_pinned(command, folder, {0})
        took = time.monotonic() - start
        rows[f"{size:,}"] = {"seconds": f"{took:.2f}", "µs each": f"{took / size * 1e6:.0f}"}
    print_rows("Resuming, by the number of conversations", rows)


def many_configurations(settings: Settings) -> None:
    """Resumes a corpus in which each configuration gives dnsmasq another name to answer for."""
    rows, target = {}, TARGETS["dnsmasq"]
    for count in CONFIGURATION_COUNTS:
        with settings.launch(target.server, unpack(target.server)) as launch:
            command = [str(BACKTALK), "fuzz", *launch.options, *target.described]
            command += [*everything(target.name, launch), "-o", "out", "--random-seed=1"]
            run_pinned([*command, "--execs=1", "--", *launch], launch.folder, {0})
            for number in range(count * TALKS_PER_CONFIGURATION):
                path = launch.folder / f"out/corpus/{number + 1000:06}.talk"
                path.write_text(query_under_configuration(number % count, number // count))
            command += [f"--execs={count * EXECS_PER_CONFIGURATION}", "--", *launch]
            with stopwatch() as spent:
                peak = run_pinned(command, launch.folder, {0, 1})
        rows[f"{count:,}"] = {"CPU, s": f"{spent.cpu_seconds:.1f}", "MB": f"{peak / 2**20:.0f}"}
    print_rows("Resuming and fuzzing, by the number of configurations in the corpus", rows)


def query_under_configuration(number: int, record_type: int) -> str:
    header, name = "\\x10\\x01\\x01\\x00\\x00\\x01" + "\\x00" * 6, f"{number:04}"
    return (
        "# backtalk conversation 2\nfound 1s exec 1\n"
        f'config "dnsmasq.conf" "address=/{name}.test/10.0.0.1"\n'
        f'> "{header}\\x04{name}\\x04test\\x00\\x00\\x{record_type + 1:02x}\\x00\\x01"\n'
    )


def family_of(pid: int) -> list[int]:
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [pid, *(each for child in children for each in family_of(int(child)))]


def sample(pid: int, out: Path, seconds: float) -> dict[str, str]:
    """Watches for a while. Frozen states come and go, and so does a second target for findings."""
    descriptors, processes = [], []
    for _ in range(LOOKS):
        time.sleep(seconds / LOOKS)
        memory = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        if not memory:
            raise BenchError(f"The fuzzer has ended early:\n{Path(f'{out}.log').read_text()}")
        kilobytes = int(memory[1])
        descriptors.append(len(os.listdir(f"/proc/{pid}/fd")))
        processes.append(len(family_of(pid)))
    stats = json.loads((out / "stats.json").read_text())
    return {
        "execs": f"{stats['execs']:,}",
        "corpus": f"{stats['corpus']:,}",
        "corpus, MB": f"{sum(f.stat().st_size for f in out.glob('corpus/*.talk')) / 2**20:.1f}",
        "memory, MB": f"{kilobytes / 1024:.1f}",
        "descriptors": spread(descriptors),
        "processes": spread(processes),
    }


def long_run(title: str, arguments: list[str], out: Path, seconds: float) -> None:
    rows = {}
    with fuzzing(arguments, out) as pid:
        for number in range(1, SAMPLES + 1):
            rows[f"{seconds * number / SAMPLES:.0f} s"] = sample(pid, out, seconds / SAMPLES)
    print_rows(f"A long run: {title}", rows)


def zoo_run(folder: Path, seconds: float) -> None:
    zoo = compile_target(folder, "zoo", ZOO / "zoo.c", "-pthread", "-fsanitize=address")
    arguments = ["-i", str(ZOO / "visit.talk"), "--memory", "32M", "--", zoo]
    long_run("the zoo", arguments, folder / "long", seconds)


def server_run(settings: Settings, seconds: float) -> None:
    server = settings.servers[-1]
    with settings.launch(server) as launch:
        arguments = [*launch.options, *description_of(server), "-i", str(launch.seeds)]
        arguments += [*everything(server.name, launch), *varied.hints(server.name)]
        long_run(server.name, [*arguments, "--", *launch], launch.folder / "out", seconds)


def run(settings: Settings) -> None:
    seconds = max(3 * settings.seconds, 30)
    with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as name:
        folder = Path(name)
        parts: dict[str, Callable[[], None]] = {
            "crashes": lambda: known_crashes(folder, min(max(settings.seconds, 5), 30)),
            "resuming": lambda: resuming(folder),
            "configurations": lambda: many_configurations(settings),
            "zoo": lambda: zoo_run(folder, seconds),
            "server": lambda: server_run(settings, seconds),
        }
        for part in settings.pick(parts).values():
            part()
