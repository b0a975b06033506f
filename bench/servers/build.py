"""Builds the servers from Debian's source packages, as they come, with `backtalk cc`."""

import fcntl
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import HERE, ROOT, Server

BUILD = Path(os.environ.get("BACKTALK_BUILD", ROOT / "build")).resolve()
BACKTALK = BUILD / "backtalk"
DEFAULT_FOLDER = Path(os.environ.get("BACKTALK_SERVERS", BUILD / "servers"))


class BuildError(Exception):
    pass


@dataclass(frozen=True)
class Variant:
    compiler: str = "clang"
    asan: bool = False

    @property
    def name(self) -> str:
        return self.compiler + ("-asan" if self.asan else "")

    def environment(self) -> dict[str, str]:
        return os.environ | {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "CC": "backtalk-cc",
            "BACKTALK_CC": self.compiler,
            "CFLAGS": "-O1 -w -fsanitize=address" if self.asan else "-O2 -w",
            "ASAN_OPTIONS": "detect_leaks=0",  # configure's own programs leak
            "MAKEFLAGS": f"-j{len(os.sched_getaffinity(0))}",
        }


def run(command: list[str], cwd: Path, log: Path, env: dict[str, str] | None = None) -> None:
    with log.open("a") as out:
        status = subprocess.call(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out
        )
    if status != 0:
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
        raise BuildError(f"`{' '.join(command)}` failed. The end of {log}:\n{tail}")


def download(server: Server, folder: Path, log: Path) -> Path:
    """Returns the package's .dsc file."""
    sources = folder / "sources" / server.package
    if not sources.exists():
        partial = sources.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        run([str(HERE / "get-sources"), str(partial), server.package], folder, log)
        partial.rename(sources)
    return next(sources.glob("*.dsc"))


def compile_server(server: Server, variant: Variant, folder: Path, program: Path) -> None:
    tree, log = program.with_suffix(".tree"), program.with_suffix(".log")
    log.unlink(missing_ok=True)
    if program.exists() and tree.exists():
        (tree / server.product).unlink(missing_ok=True)  # only the link needs the new stub
    else:
        shutil.rmtree(tree, ignore_errors=True)
        package = download(server, folder, log)
        run(["dpkg-source", "--no-copy", "-x", str(package), str(tree)], folder, log)
        run(["sh", "-ec", server.configure], tree, log, variant.environment())
    run(["sh", "-ec", server.make], tree, log, variant.environment())
    Path(shutil.copy(tree / server.product, program.with_suffix(".new"))).replace(program)


def build(server: Server, variant: Variant = Variant(), folder: Path = DEFAULT_FOLDER) -> Path:
    """Returns the server's program, after building it if it is missing or out of date."""
    stub = BUILD / "lib/backtalk/libbacktalk-stub.a"
    if not stub.exists():
        raise BuildError(f"{stub} is missing. Run `make` first.")
    folder = folder.resolve()
    program = folder / variant.name / server.name
    program.parent.mkdir(parents=True, exist_ok=True)
    with (folder / f"{server.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists() or program.stat().st_mtime < stub.stat().st_mtime:
            print(f"Building {server.name} ({variant.name})", file=sys.stderr)
            compile_server(server, variant, folder, program)
    return program
