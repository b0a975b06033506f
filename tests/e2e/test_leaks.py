"""Leaks, uninitialised replies and crashes at shutdown."""

import re
import subprocess
from pathlib import Path

import pytest

from findings_support import ZOO, findings, sent, verdict, write
from support import read_json

NURSERY = ZOO / "nursery.c"
FUZZ = ["fuzz", "-i", ZOO / "nursery.talk", "-o", "out", "--execs", 40000]
BUILDS = {"stock": {"plain": True}, "asan": {"asan": True}}

# The kind, how it is confirmed, and a message that shows it, by the function to blame.
PLANTED = {
    "on_cub": ("memory-leak", "runtime-monitor", "CUB with a long name"),
    "on_bottle": ("descriptor-leak", "sockets", "BOTTLE 0"),
    "on_card": ("uninitialized-reply", "sockets", "CARD 20"),
    "on_chart": ("uninitialized-reply", "runtime-monitor", "CHART 200"),
    "on_echo": ("uninitialized-reply", "sockets", "ECHO 100"),
    "evening_round": ("SIGSEGV", "sockets", "NOTE"),
}


def by_function(run="out"):
    return {f["summary"].split()[2]: (folder, f) for folder, f in findings(run).items()}


def case_for(message, *more):
    return write("case.talk", f'> "{message}"', *more)


@pytest.mark.parametrize("build", BUILDS)
def test_each_planted_bug_is_found_and_passes_once_mended(backtalk, build_target, build):
    server = build_target(NURSERY, **BUILDS[build])
    mended = build_target(NURSERY, "-DMENDED", **BUILDS[build])
    backtalk("replay", ZOO / "nursery.talk", "--", server)
    # Replies are inspected in a sample, and one run this short may miss a bug of that kind.
    certain = PLANTED.keys() - ({"on_chart"} if build == "asan" else set())
    for seed in range(1, 6):
        backtalk(FUZZ, "--random-seed", seed, "--", server, status=1)
        if certain <= by_function().keys():
            break

    found = by_function()
    expected = {name: row[:2] for name, row in PLANTED.items()}
    if build == "asan" and "on_chart" not in found:  # its read() has a frame where the chart lies
        del expected["on_chart"]
    assert {name: (f["kind"], f["confirmed_by"]) for name, (_, f) in found.items()} == expected
    assert len(findings()) == len(expected)
    for folder, _ in found.values():
        assert len(sent((folder / "case.talk").read_text())) == 1
        assert verdict(backtalk("replay", folder, "--", server, status=1)) == "reproduced"
        assert verdict(backtalk("replay", folder, "--", mended)) == "passed"

    leak, _ = found["on_cub"]
    assert "30 bytes each time" in (leak / "report.txt").read_text()  # a cub, and 14 for its name
    blind = backtalk("replay", leak, "--executor", "socket", "--", server, status=3)
    assert verdict(blind) == "inconclusive" and "cannot serve the memory-leak" in blind.stdout
    shutdown = (found["evening_round"][0] / "case.talk").read_text().splitlines()
    assert shutdown[0] == "# backtalk conversation 2" and "stop" in shutdown

    backtalk("report", "--sarif", "out", "-o", "out.sarif")
    rules = {result["ruleId"] for result in read_json("out.sarif")["runs"][0]["results"]}
    assert rules == {kind for kind, _ in expected.values()}


@pytest.mark.parametrize("build", BUILDS)
def test_the_mended_twin_is_left_alone(backtalk, build_target, build):
    backtalk(FUZZ, "--random-seed", 1, "--", build_target(NURSERY, "-DMENDED", **BUILDS[build]))
    assert not findings()


@pytest.mark.parametrize("function, evidence", [
    ("on_card", "Its offsets: 11-19.\nThe memory is in a block of 32 bytes"),
    ("on_chart", r"Its offsets: 7-19\d.\nThe memory is on the stack"),  # by the compiler
    ("on_echo", "Their offsets: 9-99."),
    ("on_bottle", "Descriptors left           2         4       200"),
])
def test_the_evidence_is_exact_and_the_oracle_can_be_turned_off(
    backtalk, build_target, function, evidence
):
    kind, _, message = PLANTED[function]
    server = ["--", build_target(NURSERY)]
    assert re.search(evidence, backtalk("replay", case_for(message), server, status=1).stdout)
    backtalk("replay", "--no-oracle", kind, "case.talk", server)


def test_gccs_sanitizer_shows_a_leak_too(backtalk, build_target):
    server = build_target(NURSERY, compiler="gcc", asan=True)
    shown = backtalk("replay", case_for(PLANTED["on_cub"][2]), "--", server, status=1)
    assert "memory-leak in on_cub" in shown.stdout


@pytest.mark.parametrize("executor", ["fork", "socket"])
def test_a_server_that_is_stopped_may_exit_with_any_status(backtalk, build_target, executor):
    server = ["--executor", executor, "--", build_target(NURSERY)]
    assert "143" in backtalk("replay", case_for("NOTE x", "stop"), server).stdout
    assert "evening_round" in backtalk("replay", case_for("NOTE", "stop"), server, status=1).stdout


def test_oracles_that_the_executor_cannot_serve_are_named(backtalk, build_target):
    run = backtalk("fuzz", "--executor", "socket", "--no-oracle", "descriptor-leak", "--execs", 10,
                   "--", build_target(NURSERY, "-DMENDED"))
    assert "so they are off: memory-leak, memory-before-login, reply-backlog, uninit" in run.stderr


def test_what_a_server_keeps_is_no_leak_however_it_points_to_it(backtalk, build_target):
    server = build_target("keeper", plain=True)
    ways = ["packed", "tagged", "inner", "large", "guarded", "shared", "sealed", "piped", "thread"]
    backtalk("replay", write("kept.talk", *(f'> "{way}"' for way in ways)), "--", server)
    for message, lost in [("lose", 5), ("ring", 32)]:
        shown = backtalk("replay", case_for(message), "--", server, status=1)
        assert f": {lost} bytes each time" in shown.stdout


def test_what_a_child_for_one_connection_takes_with_it_is_no_leak(backtalk, build_target):
    backtalk("replay", case_for("lose"), "--", build_target("keeper", plain=True), "forks")


def test_an_uninitialised_reply_is_seen_inside_tls(backtalk, build_target):
    subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -days 36500"
                   " -keyout key -out cert && cat key cert >both", shell=True, check=True,
                   capture_output=True)
    Path("line").write_text('s_initialize("LINE", expect="card")\ns_string("hello\\n")\n')
    server = build_target("tls_card", "-lssl", "-lcrypto")
    backtalk("fuzz", "-p", "tls13", "-p", "line", "-o", "out", "--random-seed", 1, "--execs", 5000,
             "--stop-on-finding", "--", server, "both", status=1)
    ((folder, finding),) = findings().items()
    assert finding["summary"].startswith("uninitialized-reply in serve")
    # The key differs from run to run, and so does the message. A long one gets several cards.
    assert re.search(r"Its offsets: 4-23(\.|, 28-47)", (folder / "report.txt").read_text())
