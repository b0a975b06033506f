"""Gets the servers from Debian: compiled unpatched with `backtalk cc`, or as stock binaries."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .server import HERE, ROOT, Recipe, Server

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
            # Some libtools drop a sanitizer from CFLAGS when they link.
            "CC": "backtalk-cc -fsanitize=address" if self.asan else "backtalk-cc",
            "BACKTALK_CC": self.compiler,
            "CFLAGS": "-O1 -w" if self.asan else "-O2 -w",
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


@contextmanager
def locked(folder: Path, server: Server) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{server.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def download(script: str, packages: Iterable[str], into: Path) -> Path:
    if not into.exists():
        partial = into.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        run([str(HERE / script), str(partial), *packages], partial, into.with_suffix(".log"))
        partial.rename(into)
    return into


def compile_server(recipe: Recipe, variant: Variant, folder: Path, program: Path) -> None:
    tree, log = program.with_suffix(".tree"), program.with_suffix(".log")
    log.unlink(missing_ok=True)
    if program.exists() and tree.exists():
        (tree / recipe.product).unlink(missing_ok=True)  # only the link needs the new stub
    else:
        shutil.rmtree(tree, ignore_errors=True)
        sources = download("get-sources", [recipe.package], folder / "sources" / recipe.package)
        package = next(sources.glob("*.dsc"))
        run(["dpkg-source", "--no-copy", "-x", str(package), str(tree)], folder, log)
        run(["sh", "-ec", recipe.configure], tree, log, variant.environment())
    run(["sh", "-ec", recipe.make], tree, log, variant.environment())
    Path(shutil.copy(tree / recipe.product, program.with_suffix(".new"))).replace(program)


def build(server: Server, variant: Variant = Variant(), folder: Path = DEFAULT_FOLDER) -> Path:
    """Returns the server's program, after building it if it is missing or out of date."""
    stub = BUILD / "lib/backtalk/libbacktalk-stub.a"
    if not stub.exists():
        raise BuildError(f"{stub} is missing. Run `make` first.")
    if not server.recipe:
        raise BuildError(f"There is no recipe to compile {server.name}. Use its stock binary.")
    folder = folder.resolve()
    program = folder / variant.name / server.name
    with locked(program.parent, server):
        if not program.exists() or program.stat().st_mtime < stub.stat().st_mtime:
            print(f"Building {server.name} ({variant.name})", file=sys.stderr)
            compile_server(server.recipe, variant, folder, program)
    return program


def unpack(server: Server, folder: Path = DEFAULT_FOLDER) -> Path:
    """Returns the program as Debian ships it, after downloading it if it is missing."""
    stock = folder.resolve() / "stock"
    with locked(stock, server):
        return download("get-binaries", server.packages, stock / server.name) / server.program
