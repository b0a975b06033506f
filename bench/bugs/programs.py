"""Builds a server with ASan, with any set of patches left out.

All builds of a server with the same compiler flags share one tree, so make only compiles what the
patches change. Each program is kept.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ..depth.targets import ForAflnet
from ..servers import HERE
from ..servers.build import Variant, locked, run
from .package import digest
from .source import Patches, Source


@dataclass(frozen=True)
class Toolchain:
    environment: dict[str, str]
    compiles: str  # equal for toolchains that make the same objects
    links: str  # and for those that link the same code into them


def cc_arguments(backtalk: Path, *arguments: str) -> list[str]:
    """What `backtalk cc` would give to clang."""
    env = os.environ | {"BACKTALK_CC": "echo clang"}
    command = [str(backtalk), "cc", "-fsanitize=address", *arguments]
    return subprocess.check_output(command, env=env, text=True).split()


def digest_of_arguments(arguments: list[str]) -> str:
    """A file counts by its contents, wherever Backtalk is installed."""
    files = [Path(word) for word in arguments if word.startswith("/") and Path(word).is_file()]
    flags = [word for word in arguments if not word.startswith("/")]
    return digest(flags, [file.read_bytes() for file in files])


def backtalk_toolchain(backtalk: Path) -> Toolchain:
    environment = Variant("ccache clang", asan=True).environment()
    return Toolchain(
        environment | {"PATH": f"{backtalk.parent}:{os.environ['PATH']}"},
        compiles=digest_of_arguments(cc_arguments(backtalk, "-c", "server.c")),
        links=digest_of_arguments(cc_arguments(backtalk, "server.o")),
    )


def aflnet_toolchain(home: Path) -> Toolchain:
    compiler = home / "afl-clang-fast"
    environment = ForAflnet(str(compiler), asan=True).environment() | {"AFL_USE_ASAN": "1"}
    name = digest(str(compiler), compiler.read_bytes())
    return Toolchain(environment, compiles=name, links=name)


def write_changes(tree: Path, files: dict[str, bytes | None]) -> None:
    changed = {
        tree / path: text
        for path, text in files.items()
        if text != ((tree / path).read_bytes() if (tree / path).exists() else None)
    }
    # Not every makefile knows who includes a header. ccache saves the work for those who do not.
    if any(path.suffix == ".h" for path in changed):
        for path in tree.rglob("*.o"):
            path.unlink()
    for path, text in changed.items():
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)


def build_without(left_out: Patches, source: Source, toolchain: Toolchain, folder: Path) -> Path:
    """Returns the program, after building it if it is missing."""
    package, recipe = source.package, source.package.recipe
    key = digest(package.version, recipe, toolchain.compiles)
    home = folder / "builds" / f"{package.name}-{key}"
    program = home / digest(toolchain.links, sorted(left_out)) / Path(recipe.product).name
    tree, configured, log = home / "tree", home / "configured", home / "log"
    env = toolchain.environment | {"SERVER_FOLDER": str(HERE / package.name)}
    with locked(home, package.server):
        if program.exists():
            return program
        print(f"Building {package.name} without {len(left_out)} patches", file=sys.stderr)
        log.unlink(missing_ok=True)
        if not configured.exists():
            shutil.rmtree(tree, ignore_errors=True)
            shutil.copytree(source.upstream, tree, symlinks=True)
        write_changes(tree, source.files_without(left_out))
        if not configured.exists():
            run(["sh", "-ec", recipe.configure], tree, log, env)
            configured.touch()
        (tree / recipe.product).unlink(missing_ok=True)  # the last link may be another toolchain's
        run(["sh", "-ec", recipe.make], tree, log, env)
        program.parent.mkdir(exist_ok=True)
        Path(shutil.copy(tree / recipe.product, home / "new")).replace(program)
    return program
