"""Fuzzes the build that has every bug, and keeps each run so that the benchmark can resume."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import varied
from ..depth.contenders import aflnet_messages, run_aflnet, write_talk
from ..measure import run_pinned
from ..servers import Launch
from ..settings import Settings
from .package import Package, digest
from .programs import Toolchain, aflnet_toolchain, backtalk_toolchain, build_without, cc_arguments
from .source import Source
from .stopwatch import stopwatch


@dataclass(frozen=True)
class Finding:
    path: str  # what `backtalk replay` takes, from the run's folder
    seconds: float  # into the run
    execs: int | None = None
    files: tuple[str, ...] = ()  # on its stack
    kind: str = ""


@dataclass(frozen=True)
class Run:
    folder: Path
    findings: list[Finding]
    execs: int
    wall_seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Fuzzer:
    name: str
    identity: str  # a digest of its code and options. Runs are reused only if that is the same
    toolchain: Toolchain
    # Takes the seconds and the run's number. Leaves `out` in the launch's folder, and returns the
    # findings and the number of execs.
    fuzz: Callable[[Package, Launch, float, int], tuple[list[Finding], int]]
    replayer: Path  # the Backtalk that replays its findings
    stamina: int = 1  # it gets this many times the others' time


def confirmed_findings(folder: Path) -> Iterator[Finding]:
    for path in sorted(folder.glob("out/findings/*/finding.json")):
        facts = json.loads(path.read_text())
        if facts["confirmed"]:
            files = tuple(frame["file"] for frame in facts["stack"] if frame["file"])
            where = str(path.parent.relative_to(folder))
            yield Finding(where, facts["found_s"], facts["found_execs"], files, facts["kind"])


def code_of(program: Path) -> list[bytes]:
    """Backtalk, and the libraries that it keeps beside the stub that it links."""
    stub = next(Path(word) for word in cc_arguments(program, "server.o") if word.endswith(".a"))
    return [path.read_bytes() for path in [program, *sorted(stub.parent.glob("*.so"))]]


def backtalk(name: str, program: Path, options: tuple[str, ...] = (), vary: str = "") -> Fuzzer:
    """`vary` is "hints" or "no-hints" for varied configurations."""

    def fuzz(
        package: Package, launch: Launch, seconds: float, number: int
    ) -> tuple[list[Finding], int]:
        command = [str(program), "fuzz", *launch.options, *package.options_for(program)]
        command += ["-i", str(launch.seeds)] if any(launch.seeds.iterdir()) else []
        command += ["-o", "out", "--time", f"{seconds:g}s", "--random-seed", str(number), *options]
        command += varied.permission(package.name, launch) if vary else []
        command += varied.hints(package.name) if vary == "hints" else []
        run_pinned([*command, "--", *launch], launch.folder, {0, 1})
        stats = json.loads((launch.folder / "out/stats.json").read_text())
        return list(confirmed_findings(launch.folder)), stats["execs"]

    identity = digest(code_of(program), (*options, vary) if vary else options)
    return Fuzzer(name, identity, backtalk_toolchain(program), fuzz, program)


def aflnet(home: Path, stamina: int, replayer: Path) -> Fuzzer:
    def fuzz(package: Package, launch: Launch, seconds: float, _: int) -> tuple[list[Finding], int]:
        start = time.time()
        stats = run_aflnet(home, launch, seconds, package.aflnet or "", package.aflnet_args)
        findings = []
        for number, path in enumerate(sorted(launch.folder.glob("out/replayable-crashes/id*"))):
            talk = f"out/talks/{number}.talk"
            write_talk(launch.folder / talk, aflnet_messages(path.read_bytes()))
            findings.append(Finding(talk, path.stat().st_mtime - start))
        return findings, int(stats["execs_done"])

    identity = digest((home / "afl-fuzz").read_bytes())
    return Fuzzer("AFLNet", identity, aflnet_toolchain(home), fuzz, replayer, stamina)


def write_json(path: Path, value: object) -> None:
    path.with_suffix(".new").write_text(json.dumps(value, indent=1))
    path.with_suffix(".new").replace(path)


def run_of(fuzzer: Fuzzer, source: Source, number: int, settings: Settings, folder: Path) -> Run:
    """Makes the run, unless it was made before and may be reused."""
    package, seconds = source.package, settings.seconds * fuzzer.stamina
    left_out = source.to_bring_back(*package.bugs)
    target = (package.server, package.version, package.options, sorted(left_out))
    kept = folder / f"runs/{package.name}/{digest(fuzzer.identity, target)}-{seconds:g}s-{number}"
    record = kept / "record.json"  # comes last, so a folder without it holds no run

    if not settings.reuse or not record.exists():
        program = build_without(left_out, source, fuzzer.toolchain, folder)
        print(f"{package.name}: {fuzzer.name}, run {number}, for {kept}", file=sys.stderr)
        with settings.launch(package.server, program) as launch:
            with stopwatch() as spent:
                findings, execs = fuzzer.fuzz(package, launch, seconds, number)
            shutil.rmtree(kept, ignore_errors=True)
            shutil.copytree(launch.folder / "out", kept / "out")
            shutil.copy(launch.folder / "log", kept)
        found = [asdict(finding) for finding in findings]
        write_json(record, {"findings": found, "execs": execs, **asdict(spent)})

    facts = json.loads(record.read_text())
    return Run(kept, **facts | {"findings": [Finding(**each) for each in facts["findings"]]})
