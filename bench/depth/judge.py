"""The one judge: replays conversations over real sockets against an llvm-cov build."""

import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..measure import BenchError
from ..servers import Launch
from ..servers.build import BACKTALK
from .targets import HERE

JAIL = str(HERE / "jail")
FILES_AT_A_TIME = 1000
VERDICTS = ("passed", "reproduced", "different crash", "diverged at step")


@dataclass(frozen=True)
class Coverage:
    """(hit, total) each. llvm-cov's regions and branches stand in for blocks and edges."""

    functions: tuple[int, int]
    regions: tuple[int, int]
    branches: tuple[int, int]


def restore_command(launch: Launch) -> str:
    """Puts back the files that a server serves, for those who cannot undo them."""
    home, kept = (shlex.quote(str(launch.folder / name)) for name in ("home", "home.kept"))
    if not (launch.folder / "home").exists():
        return ""
    return f"[ -e {kept} ] || cp -a {home} {kept}; chmod -R u+rwx {home}; rm -rf {home}; " + (
        f"cp -a {kept} {home}"
    )


def profile_pattern(launch: Launch) -> str:
    """With it, all processes of the judge's build count into one mapped file."""
    return f"{launch.folder}/profile/%c%m.profraw"


def replay(launch: Launch, talks: list[Path], variables: tuple[str, ...]) -> None:
    """Every conversation meets a fresh server and fresh files. Any verdict will do."""
    profile = f"--env=LLVM_PROFILE_FILE={profile_pattern(launch)}"
    command = [JAIL, str(launch.folder), str(BACKTALK), "replay", "--executor", "socket"]
    command += ["--no-sandbox", "--no-cover", "*", "--timeout", "200ms", profile, *launch.options]
    if any(b"\nneeds set " in talk.read_bytes() for talk in talks):
        command += [f"--set={variable}" for variable in variables]
    command += [*map(str, talks), "--"]
    if restore := restore_command(launch):
        command += ["sh", "-c", f'{restore}; exec "$@"', "sh"]
    done = subprocess.run([*command, *launch], capture_output=True, text=True)
    if sum(line.startswith(VERDICTS) for line in done.stdout.splitlines()) != len(talks):
        raise BenchError(f"The judge could not replay all conversations:\n{done.stderr[-2000:]}")


def count(launch: Launch) -> Coverage:
    merged = str(launch.folder / "merged.profdata")
    raw = [str(path) for path in launch.folder.glob("profile/*.profraw")]
    if not raw:
        raise BenchError(f"{launch.command[0]} wrote no profile. Remove it, to build it again.")
    subprocess.run(["llvm-profdata", "merge", "-sparse", *raw, "-o", merged], check=True)
    export = ["llvm-cov", "export", "-summary-only", f"-instr-profile={merged}", launch.command[0]]
    totals = json.loads(subprocess.check_output(export, stderr=subprocess.DEVNULL))["data"][0]
    kinds = (totals["totals"][kind] for kind in ("functions", "regions", "branches"))
    return Coverage(*((kind["covered"], kind["count"]) for kind in kinds))


def judge(
    launch: Launch,
    talks: list[tuple[float, Path]],
    moments: list[float],
    variables: tuple[str, ...] = (),
) -> list[Coverage]:
    """The coverage of what had been found by each moment. The last takes in all that is left.
    The variables open the messages that are sealed with a password."""
    (launch.folder / "profile").mkdir()
    coverage: list[Coverage] = []
    left = talks
    for moment in [*moments[:-1], float("inf")]:
        due = [path for second, path in left if second <= moment]
        left = [(second, path) for second, path in left if second > moment]
        if not due and not coverage:
            due = [launch.folder / "greeting.talk"]
            due[0].write_text("# backtalk conversation 1\n")
        for first in range(0, len(due), FILES_AT_A_TIME):
            replay(launch, due[first : first + FILES_AT_A_TIME], variables)
        coverage.append(count(launch) if due else coverage[-1])
    return coverage
