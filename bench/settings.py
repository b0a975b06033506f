"""What the command line tells each part of the benchmark."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .measure import BenchError
from .servers import Launch, Server
from .servers.build import Variant, build, unpack

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    servers: list[Server]
    variant: Variant | None  # None for stock binaries
    seconds: float  # of one run
    runs: int
    tls_versions: tuple[str, ...] = ("1.2",)
    names: tuple[str, ...] = ()  # of the targets on which depth is measured
    chosen: tuple[str, ...] = ()  # with --server
    aflnet: Path | None = None  # the folder of a built copy
    aflnet_times: int = 3  # the length of its runs, over the others'
    boofuzz: Path | None = None  # a Python that can import it
    reuse: bool = False  # runs that were made before are only judged again
    baseline: Path | None = None  # another build of Backtalk
    bugs: tuple[str, ...] = ()  # with --bug
    fuzz_options: tuple[str, ...] = ("",)  # this build runs once with each
    vary: tuple[str, ...] = ()  # and with varied configurations: "hints", "no-hints" or both
    contenders: tuple[str, ...] = ()  # with --contender

    def pick(self, contenders: dict[str, T]) -> dict[str, T]:
        """Those that --contender names, or else all."""
        for name in set(self.contenders) - set(contenders):
            raise BenchError(f"There is no contender '{name}'; choose from {', '.join(contenders)}")
        return {name: contenders[name] for name in self.contenders or contenders}

    def program(self, server: Server) -> Path:
        return build(server, self.variant) if self.variant and server.recipe else unpack(server)

    @contextmanager
    def launch(self, server: Server, program: Path | None = None) -> Iterator[Launch]:
        """The server with a fresh configuration, whose folder is also for scratch files."""
        with tempfile.TemporaryDirectory(prefix="backtalk-bench-") as folder:
            Path(folder).chmod(0o755)
            yield server.configure(program or self.program(server), Path(folder))
