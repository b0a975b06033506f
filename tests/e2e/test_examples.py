"""examples/stock: Debian's servers as they ship, each by its one command."""

import os
import subprocess

import pytest

from bench.servers.example import REWINDING
from findings_support import findings
from support import ROOT, read_json

# The kinds of bug that Debian's packages do have, within reach of so short a run.
REAL_BUGS = {
    "lighttpd": {"memory-leak"},
    "mosquitto": {"memory-leak", "memory-before-login"},
    "redis": {"hang"},
}


def example(name, folder, *options):
    command = [ROOT / "examples/stock/run", name, "--random-seed", "1", *options]
    done = subprocess.run(command, env=os.environ | {"TMPDIR": str(folder)}, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120)
    assert done.returncode in (0, 1), done.stdout
    kinds = {each["kind"] for each in findings(f"{name}-out").values() if each["confirmed"]}
    assert kinds <= REAL_BUGS.get(name, set()), done.stdout
    assert done.returncode == bool(kinds), done.stdout
    return read_json(f"{name}-out/stats.json")


@pytest.mark.parametrize("name", REWINDING)
def test_coverage_rises_past_the_seeds(name, tmp_path):
    seeded = example(name, tmp_path, "--execs", "1")
    stats = example(name, tmp_path, "--execs", "1000")
    assert (stats["executor"], stats["coverage_source"]) == ("rewind", "breakpoints")
    assert stats["blocks"] > seeded["blocks"]
