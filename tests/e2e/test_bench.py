"""The benchmark runs and fills its table. Its speeds are not for a test to judge."""

import subprocess
import sys

from support import ROOT


def test_the_speed_table_is_complete():
    command = [sys.executable, *"-m bench speed --server dnsmasq --seconds 1 --runs 1".split()]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    rows = [line.split("|")[1:3] for line in output.splitlines() if line.startswith("|")]
    cells = {name.strip(): value.strip() for name, value in rows[2:]}
    assert all(cells.values())
    for name in ("`rewind`, execs/s", "`fork`, execs/s", "Bare fork loop, forks/s"):
        assert float(cells[name].replace(",", "")) > 0
