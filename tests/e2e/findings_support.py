"""What the tests of findings, resuming and syncing share."""

import os
import re
import time
from pathlib import Path

from support import ROOT, read_json

ZOO = ROOT / "examples/zoo"

VAULT_DESCRIPTION = r"""
s_initialize("PASS")
s_static("PASS ")
s_string("sesame", name="password")
s_static("\r\n")

s_initialize("KEY")
s_static("KEY\r\n")

s_initialize("OPEN")
s_static("OPEN ")
s_string("00000000", name="token")
s_static(" ")
s_string("box", name="box")
s_static("\r\n")

resDep("copy", "OPEN", "token", "regex", "key ([0-9a-f]{8})")
session.connect(s_get("PASS"))
session.connect(s_get("PASS"), s_get("KEY"))
session.connect(s_get("KEY"), s_get("OPEN"))
"""


def write(path, *lines):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def write_talk(path, *messages):
    return write(path, *(f'> "{message}\\r\\n"' for message in messages))


def build_zoo(build_target, compiler="clang"):
    return build_target(
        ZOO / "zoo.c", "-fsanitize=signed-integer-overflow", compiler=compiler, asan=True
    )


def findings(run="out"):
    """finding.json by folder."""
    files = sorted(Path(run).glob("findings/*/finding.json"))
    return {f.parent: read_json(f) for f in files if f.parent.suffix != ".tmp"}


def top_function(finding):
    return next(frame["function"] for frame in finding["stack"] if frame["own"])


def sent(text):
    """The messages in a conversation's text."""
    return re.findall(r'^>[^"]*"(.*)"', text, re.MULTILINE)


def verdict(result):
    return result.stdout.splitlines()[-1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def processes_in(folder):
    """Those that work in the folder, as all that a test starts do."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if os.readlink(link) == str(folder) and int(link.parent.name) != os.getpid():
                found.append(int(link.parent.name))
        except OSError:
            pass
    return found
