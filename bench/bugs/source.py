"""A source package's files, with some of Debian's patches left out."""

import fnmatch
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..servers.build import BuildError, download, locked, run
from .package import Bug, Package

Patches = frozenset[str]  # lines of the series, or LINE:FILE for a part of one

# Changes to these are dropped, or each patch that adds to a changelog would depend on the last.
NOT_COMPILED = ("doc/*", "test/*", "tests/*", "regress/*", "NEWS*", "RELEASE_NOTES")


class Conflict(Exception):
    def __init__(self, patch: str):
        self.patch = patch


def unpack_upstream(package: Package, folder: Path) -> Path:
    """Returns the pinned version's tree, with no patch applied."""
    pinned = f"{package.recipe.package}={package.version}"
    files = folder / "sources" / pinned.translate(str.maketrans("=:.", "___"))
    upstream, partial = files / "upstream", files / "upstream.partial"
    with locked(files.parent, package.server):
        if not upstream.exists():
            control = next(download("get-sources", [pinned], files).glob("*.dsc"))
            shutil.rmtree(partial, ignore_errors=True)
            command = ["dpkg-source", "--no-copy", "--skip-patches", "-x", control.name]
            run([*command, partial.name], files, files / "log")
            partial.rename(upstream)
    return upstream


class Source:
    def __init__(self, package: Package, folder: Path):
        self.package = package
        self.upstream = unpack_upstream(package, folder)
        self.folder = self.upstream / "debian/patches"
        lines = (line.split("#")[0] for line in (self.folder / "series").read_text().splitlines())
        self.series = [line.split()[0] for line in lines if line.strip()]
        self.fixes = {bug: frozenset(map(self.find, bug.patches)) for bug in package.bugs}
        self.diffs = {patch: self.read(patch) for line in self.series for patch in self.split(line)}
        self.paths = self.paths_in(self.diffs)
        if failing := self.with_dependents(frozenset()):
            raise BuildError(f"In {self.folder}, these do not apply: {', '.join(sorted(failing))}")

    def find(self, pattern: str) -> str:
        name, colon, file = pattern.partition(":")
        found = fnmatch.filter(self.series, name)
        if len(found) != 1:
            raise BuildError(f"{name} matches {len(found)} patches in {self.folder}, not one.")
        return found[0] + colon + file

    def split(self, line: str) -> list[str]:
        """The parts of a patch that are fixes, and under the line itself the rest of it."""
        return [*self.parts_of(line), line]

    def parts_of(self, line: str) -> list[str]:
        return [part for fix in self.fixes.values() for part in fix if part.startswith(f"{line}:")]

    def read(self, patch: str) -> bytes:
        line, _, file = patch.partition(":")
        others = [*NOT_COMPILED, *(part.partition(":")[2] for part in self.parts_of(line))]
        chosen = [f"--include={file}"] if file else [f"--exclude={each}" for each in others]
        command = ["filterdiff", "--clean", "-p1", *chosen, str(self.folder / line)]
        return subprocess.check_output(command)

    def paths_in(self, patches: Iterable[str]) -> set[str]:
        """The files that the patches change."""
        text = b"\n".join(self.diffs[patch] for patch in patches)
        return set(subprocess.check_output(["lsdiff", "--strip=1"], input=text).decode().split())

    def files_without(self, left_out: Patches) -> dict[str, bytes | None]:
        """Each file that any patch changes, with all the others applied. None if it is absent."""
        with tempfile.TemporaryDirectory() as folder:
            copies = {path: Path(folder, path) for path in self.paths}
            for path, copy in copies.items():
                if (self.upstream / path).exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self.upstream / path, copy)
            command = ["patch", "-p1", "--fuzz=0", "--force", "--directory", folder]
            for patch, diff in self.diffs.items():
                if patch in left_out or not diff:
                    continue
                if subprocess.run(command, input=diff, capture_output=True).returncode != 0:
                    raise Conflict(patch)
            return {
                path: copy.read_bytes() if copy.exists() else None for path, copy in copies.items()
            }

    def with_dependents(self, left_out: Patches) -> Patches:
        """Adds each patch that no longer applies, and the rest of the fix that it belongs to."""
        while True:
            try:
                self.files_without(left_out)
                return left_out
            except Conflict as conflict:
                fixes = (fix for fix in self.fixes.values() if conflict.patch in fix)
                left_out |= next(fixes, {conflict.patch})

    def to_bring_back(self, *bugs: Bug) -> Patches:
        """What has to be left out for these bugs to be there."""
        return self.with_dependents(frozenset().union(*(self.fixes[bug] for bug in bugs)))
