"""What is known about a source package and its security fixes."""

import hashlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..servers.server import Recipe, Server


@dataclass(frozen=True)
class Bug:
    """`kind` and `needs` are model-labelled, from the patch and Debian's changelog."""

    name: str
    kind: str
    needs: str | None  # what the benchmark's configuration lacks to reach it, if anything
    # The fix, as shell patterns that each match one line of debian/patches/series. Where one patch
    # does several things, PATTERN:FILE is its change to that file, and the rest stays applied.
    patches: tuple[str, ...]


@dataclass(frozen=True)
class Package:
    server: Server  # with a recipe
    version: str  # of the source package
    bugs: tuple[Bug, ...]
    protocols: tuple[str, ...] = ()  # bundled descriptions
    variables: tuple[str, ...] = ()  # as --set takes them
    aflnet: str | None = None  # its options, as in depth/targets.py. None if it lacks the protocol
    aflnet_args: tuple[str, ...] = ()
    send_to: str = ""

    @property
    def name(self) -> str:
        return self.server.name

    @property
    def recipe(self) -> Recipe:
        assert self.server.recipe
        return self.server.recipe

    @property
    def options(self) -> tuple[str, ...]:
        options = [f"--protocol={name}" for name in self.protocols]
        options += [f"--set={variable}" for variable in self.variables]
        return tuple(options + [f"--send-to={self.send_to}"] * bool(self.send_to))

    def options_for(self, backtalk: Path) -> tuple[str, ...]:
        """An older build that lacks the description runs without the options."""
        listed = subprocess.check_output([backtalk, "protocols"], text=True).splitlines()
        return self.options if set(self.protocols) <= {line.split()[0] for line in listed} else ()


def digest(*values: object) -> str:
    """A short name for a folder whose contents depend on the values."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:10]
