"""Fuzzing programs that were not built with `backtalk cc`."""

import json
import shutil
from pathlib import Path

import pytest

from stock_support import build_stock, write_talks
from support import BUILD, TARGETS, Backtalk, read_json

EVERYTHING = ("a b b", "c c e", "d d- d e0123456789abcdef", "g h0 h1", "f b", "a trap", "b")


def fuzz(backtalk, *args, status=0):
    backtalk("fuzz", "--random-seed", 1, "--no-guess", "-o", "run", *args, status=status)
    return read_json("run/stats.json")


@pytest.mark.parametrize("executor", ["rewind", "fork"])
def test_a_case_reports_just_the_blocks_that_are_not_known(build_target, executor):
    server, seeds = build_stock(build_target, strip=True), write_talks("seeds", *EVERYTHING)
    result = Backtalk(BUILD / "novelty")(executor, 80, seeds, "--", server, env={"STOCK_WILD": "1"})
    summary = json.loads(result.stdout)
    assert summary["differences"] == 0
    assert summary["reported"] > 200 and summary["withheld"] > 200
    assert summary["unsampled"] > 200


@pytest.mark.parametrize("name", ["dnsmasq", "memcached"])
def test_rewinding_a_stock_server_stays_exact(real_server, name):
    server = real_server(name, stock=True)
    result = Backtalk(BUILD / "exactness")(server.options, server.seeds, "--", server)
    summary = json.loads(result.stdout)
    assert summary["differences"] == 0 and summary["forks"] < 20
    assert summary["features"] > 100_000


def test_coverage_of_a_stock_server_rises_past_the_seeds(backtalk, real_server):
    server = real_server("coap", stock=True)  # its code is in a shared library
    before = fuzz(backtalk, server.options, "-i", server.seeds, "--execs", 1, "--", server)
    after = fuzz(backtalk, "--execs", 3000)
    assert after["coverage_source"] == "breakpoints" and after["edges"] is None
    assert 500 < before["blocks"] < 0.95 * after["blocks"] < after["blocks_total"]
    assert after["stability"] == 1


@pytest.mark.parametrize("message, module", [("e", "libpart.so.1"), ("d", "plugin.so")])
def test_numbers_are_solved_in_a_stripped_library(backtalk, build_target, message, module):
    server = build_stock(build_target, strip=True)
    seeds = write_talks("seeds", message + "0123456789abcdefgh")
    options = ("--cover", module, "--strategies", "content", "--stop-on-finding")
    fuzz(backtalk, "-i", seeds, *options, "--execs", 20_000, "--", server, status=1)
    [finding] = Path("run/findings").iterdir()
    assert finding.name.startswith("SIGSEGV-")
    assert f"#0 part_answer ({module}+0x" in (finding / "report.txt").read_text()


def test_a_breakpoint_of_the_program_itself_is_a_crash(backtalk, build_target):
    server, seeds = build_stock(build_target), write_talks("seeds", "a", "trap")
    fuzz(backtalk, "-i", seeds, "--env", "STOCK_WILD=1", "--execs", 1, "--", server, status=1)
    assert [path.name.split("-")[0] for path in Path("run/findings").iterdir()] == ["SIGTRAP"]


def test_a_crash_in_a_child_has_its_stack(backtalk, build_target):
    server, seeds = build_stock(build_target), write_talks("seeds", "a", "orphan")
    fuzz(backtalk, "-i", seeds, "--env", "STOCK_WILD=1", "--execs", 1, "--", server, status=1)
    [report] = Path("run/findings").glob("SIGILL-*/report.txt")
    assert "#0 shared_with_child" in report.read_text()


def test_options_choose_the_modules(backtalk, build_target):
    server, seeds = build_stock(build_target), write_talks("seeds", "a")

    def total(*options):
        shutil.rmtree("run", ignore_errors=True)
        return fuzz(backtalk, "-i", seeds, "--execs", 1, *options, "--", server)["blocks_total"]

    program, library = total("--cover", "stock"), total("--cover", "libpart")
    assert program > 200 > library > 0
    assert total() == program + library
    assert total("--no-cover", "lib*") == program
    assert total("--cover", "libc") is None


@pytest.mark.parametrize(
    "compiler, flags, source",
    [
        ("afl-clang-fast", [], "afl"),
        ("clang", ["-fsanitize=fuzzer-no-link"], "counters"),
        ("clang", ["-fsanitize=fuzzer-no-link,address"], "counters"),
    ],
)
def test_builds_for_other_fuzzers_give_their_own_coverage(
    backtalk, build_target, compiler, flags, source
):
    server = build_target("stock", TARGETS / "stock_part.c", *flags, compiler=compiler, plain=True)
    seeds = write_talks("seeds", "a b e0123456789abcdefgh")
    plugin = build_target("stock_part", "-shared", "-fPIC", plain=True)
    summary = json.loads(Backtalk(BUILD / "novelty")("rewind", 10, seeds, "--", server).stdout)
    assert summary["reported"] > 10 and summary["withheld"] > 10

    status = None if source == "afl" else 1  # AFL++'s builds do not tell what they compare
    options = ("--stop-on-finding", "--execs", 3000 if source == "afl" else 50_000)
    stats = fuzz(backtalk, "-i", seeds, *options, "--", server, plugin, status=status)
    assert stats["coverage_source"] == source
    assert 10 < stats["edges"] < stats["edges_total"]


def test_a_program_without_section_headers_gives_coverage(backtalk, build_target):
    server, seeds = build_stock(build_target, strip=True), write_talks("seeds", "a")
    whole = fuzz(backtalk, "-i", seeds, "--execs", 1, "--cover", "stock", "--", server)
    header = bytearray(server[0].read_bytes())
    header[0x28:0x30], header[0x3C:0x40] = bytes(8), bytes(4)
    server[0].write_bytes(header)
    shutil.rmtree("run")
    bare = fuzz(backtalk, "-i", seeds, "--execs", 1, "--cover", "stock", "--", server)
    assert bare["blocks"] >= whole["blocks"] > 5
