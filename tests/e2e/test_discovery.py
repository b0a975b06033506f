"""Finding the code of stripped programs that have no unwind tables."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from bench.servers.build import DEFAULT_FOLDER, download
from findings_support import ZOO, write
from support import BUILD, read_json

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0"]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def blocks_when_stripped(program):
    """Where the breakpoints go, each with the end of its block."""
    output_of("strip", program, "-o", "stripped")
    lines = output_of(BUILD / "blocks", "stripped").splitlines()
    return dict(map(int, line.split()) for line in lines)


def symbols_of(program):
    lines = output_of("nm", "--defined-only", program).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-Os"), ("gcc", "-O2 -fno-pie -no-pie"), ("clang", "-O2"), ("gcc", "-O2 -static"),
])
def test_breakpoints_lie_on_instructions_and_miss_few(build_target, compiler, flags):
    program = build_target(ZOO / "zoo.c", NO_TABLES, flags.split(), compiler=compiler, plain=True)
    listing = output_of("objdump", "-d", "--no-show-raw-insn", program)
    instructions = {int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.M)}
    found = blocks_when_stripped(program)
    assert found.keys() <= instructions
    described = output_of(BUILD / "blocks", program).splitlines()
    assert len(found) > 0.98 * len(described)
    handlers = {at for name, at in symbols_of(program).items() if re.fullmatch(r"on_\w+", name)}
    assert handlers and handlers <= found.keys()


@pytest.mark.parametrize("flags", ["-O2", "-O0 -rdynamic", "-O2 -fno-pie -no-pie"])
def test_data_among_the_code_gets_no_breakpoint(build_target, flags):
    program = build_target("tables_in_code", NO_TABLES, flags.split(), compiler="gcc", plain=True)
    found, symbols = blocks_when_stripped(program), symbols_of(program)
    harmed = [
        name for name in symbols if f"{name}_end" in symbols
        if any(symbols[name] <= at < symbols[f"{name}_end"] for at in found)
    ]
    assert not harmed
    assert all(symbols[name] in found for name in ("main", "by_pointer", "read_by_callee"))


def test_coverage_of_stock_busybox_rises(backtalk):
    busybox = download("get-binaries", ["busybox"], DEFAULT_FOLDER / "stock/busybox")
    [program] = busybox.glob("**/bin/busybox")
    write("www/index.html", "hello")
    server = [program, "httpd", "-f", "-p", "127.0.0.1:8080", "-h", Path("www").resolve()]
    seed = write("seed.talk", r'> "GET / HTTP/1.0\r\n\r\n"')
    backtalk("fuzz", "--executor", "fork", "-i", seed, "--execs", 1, "--random-seed", 1,
             "-o", "run", "--", server)
    before = read_json("run/stats.json")
    backtalk("fuzz", "--execs", 1000, "-o", "run")
    after = read_json("run/stats.json")
    assert 100 < before["blocks"] < 0.9 * after["blocks"] and after["blocks_total"] > 20_000
    blocks = json.loads(backtalk("coverage", "--json", "run").stdout)["blocks"]
    assert after["blocks"] <= blocks["hit"] < blocks["total"] / 10  # httpd is one of many tools
