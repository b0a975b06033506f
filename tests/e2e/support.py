"""What the fixtures in conftest.py are made of. Tests import the constants and helpers."""

import fcntl
import hashlib
import json
import os
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.servers import NOBODY, ROOT, Launch
from bench.servers.build import BUILD

__all__ = [
    "BUILD", "FOUND_OR_NOT", "NOBODY", "ROOT", "TARGETS", "Backtalk", "Compiler", "read_json",
]

TARGETS = ROOT / "tests/targets"
FOUND_OR_NOT = {0, 1}  # the status of a run on a target with bugs that the test is not about


def read_json(path):
    return json.loads(Path(path).read_text())


def flatten(args):
    """Strings from paths and numbers, with lists and servers spliced in."""
    if not isinstance(args, (list, tuple, Launch)):
        return [str(args)]
    return [word for arg in args for word in flatten(arg)]


@dataclass(frozen=True)
class Backtalk:
    """Runs the command in the test's folder."""

    path: Path
    uid: int = os.geteuid()
    prefix: tuple = ()
    started: list = field(default_factory=list)

    def under(self, *prefix):
        """The same, run through another program."""
        return replace(self, prefix=prefix)

    def start(self, *args, env=None, **options):
        """Returns a Popen, which is killed when the test ends."""
        settings = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        settings.update(text=True, errors="backslashreplace", env=os.environ | (env or {}))
        if self.uid != os.geteuid():
            settings.update(user=self.uid, group=self.uid, extra_groups=[])
        process = subprocess.Popen(flatten([self.prefix, self.path, args]), **settings | options)
        self.started.append(process)
        return process

    def __call__(self, *args, status=0, timeout=120, **options):
        """Waits for the end, and checks the exit status: a number, a set of them, or None."""
        process = self.start(*args, **options)
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            raise AssertionError(f"{process.args} did not end:\n{process.communicate()}") from None
        allowed = status if isinstance(status, set) else {status}
        assert status is None or process.returncode in allowed, (
            f"{' '.join(process.args)}\nexited with {process.returncode}, not {status}:\n"
            f"{stdout}{stderr}"
        )
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def stop_all(self):
        for process in self.started:
            process.kill()
            process.wait()


@dataclass(frozen=True)
class Compiler:
    """Builds each program once for a whole session, in a folder that any user can reach."""

    folder: Path

    def __call__(self, source, *flags, compiler="clang", asan=False, plain=False):
        """`source` is a path, or NAME for tests/targets/NAME.c. `plain` leaves out Backtalk."""
        source = source if isinstance(source, Path) else TARGETS / f"{source}.c"
        command = flatten([
            [compiler] if plain else [BUILD / "backtalk", "cc"],
            ["-O1", "-g", "-D_GNU_SOURCE", "-pthread", "-I", TARGETS],
            ["-fsanitize=address"] if asan else [],
            source,
            flags,
        ])
        key = hashlib.sha256(repr([compiler, command]).encode() + source.read_bytes())
        program = self.folder / key.hexdigest()[:12] / source.stem
        program.parent.mkdir(exist_ok=True)
        with (program.parent / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                env = os.environ | {"BACKTALK_CC": compiler}
                subprocess.run([*command, "-o", program], env=env, check=True)
        return program
