"""What a run does when --time is short, and what its end says. Events are counted, not seconds."""

import re
import signal
from pathlib import Path

import pytest

from findings_support import findings, wait_until, write, write_talk
from support import read_json

LOGIN = r"""
s_initialize("PASS")
s_static("PASS " + s_variable("password", "wrong") + "\r\n")
session.connect(s_get("PASS"))
for number in range(int(s_variable("commands", "3"))):
    s_initialize("DO" + str(number))
    s_static("DO" + str(number) + " ")
    s_string("it")
    s_static("\r\n")
    session.connect(s_get("PASS"), s_get("DO" + str(number)))
"""


@pytest.fixture
def slow_server(build_target):
    return build_target("laggard", "-DWORK_MS=10")


def write_seeds(count):
    for number in range(count):
        write_talk(f"seeds/{number:04}.talk", f"NOOP {number}")


def stats():
    return read_json("out/stats.json")


def is_seed(text):
    return not re.search(r"^found .* exec [1-9]", text, re.MULTILINE)


def unplayed(result):
    """How many seeds the run says it did not get to, and of how many."""
    return tuple(map(int, re.search(r"played (\d+) of (\d+) seeds", result.stderr).groups()))


@pytest.mark.parametrize("jobs", [1, 2])
def test_seeds_leave_time_for_cases_and_wait_for_the_next_start(backtalk, slow_server, jobs):
    write_seeds(2000)
    first = backtalk("fuzz", "-o", "out", "-j", jobs, "--time", "1s", "-i", "seeds", "--",
                     slow_server)
    execs, (left, given) = stats()["execs"], unplayed(first)
    assert execs > 0 and 0 < left < given == 2000

    second = backtalk("fuzz", "-o", "out", "--time", "2s")
    assert stats()["execs"] > execs
    assert unplayed(second)[0] < unplayed(second)[1] == left


def test_a_crashing_seed_that_had_to_wait_is_found(backtalk, build_target):
    server = build_target("laggard", "-DWORK_MS=10", "-DCRASH")
    write_seeds(150)
    write_talk("seeds/last.talk", "BOOM")
    options = ["-o", "out", "--no-comparisons", "--strategies", "sequence"]
    backtalk("fuzz", options, "--time", "100ms", "-i", "seeds", "--", server)
    assert Path("out/unplayed-seeds").exists()

    backtalk("fuzz", options, "--execs", 1, status=1)
    assert not Path("out/unplayed-seeds").exists()
    (folder,) = findings()
    backtalk("replay", folder, status=1)


def test_paths_that_had_to_wait_are_played_between_turns(backtalk, slow_server):
    write("login.py", LOGIN)
    options = ["-p", "login.py", "--set", "password=sesame", "--set", "commands=500"]
    backtalk("fuzz", "-o", "out", "--time", "6s", "--random-seed", 1, options, "--", slow_server)
    entries = [path.read_text() for path in sorted(Path("out").glob("corpus/*.talk"))]
    origins = "".join("seed " if is_seed(text) else "find " for text in entries)
    assert "find seed" in origins


def test_a_run_in_which_no_case_ran_does_not_succeed(backtalk, slow_server):
    write_seeds(2000)
    fuzzer = backtalk.start("fuzz", "-o", "out", "-i", "seeds", "--", slow_server)
    wait_until(lambda: Path("out/stats.json").exists())
    fuzzer.send_signal(signal.SIGTERM)
    assert "nothing was fuzzed" in fuzzer.communicate(timeout=60)[1]
    assert (fuzzer.returncode, stats()["execs"]) == (3, 0)


def test_a_finding_among_the_seeds_counts_although_no_case_ran(backtalk, build_target):
    write_talk("seed.talk", "BOOM")
    backtalk("fuzz", "-o", "out", "--stop-on-finding", "-i", "seed.talk", "--",
             build_target("laggard", "-DCRASH"), status=1)
    assert stats()["execs"] == 0


@pytest.mark.parametrize("password, refused", [("wrong", "PASS"), ("sesame", None)])
def test_the_end_tells_of_a_login_that_never_succeeded(backtalk, build_target, password, refused):
    write("login.py", LOGIN)
    result = backtalk("fuzz", "-o", "out", "--execs", 500, "--random-seed", 1, "-p", "login.py",
                      "--set", f"password={password}", "--", build_target("laggard"))
    assert stats()["refused_login"] == refused
    assert ("The login never succeeded" in result.stderr) == bool(refused)


def test_the_end_tells_of_missing_coverage(backtalk, build_target):
    server = build_target("laggard", plain=True)
    blind = backtalk("fuzz", "-o", "blind", "--execs", 100, "--no-cover", "*", "--", server)
    assert "no coverage" in blind.stdout and "gives no coverage" in blind.stderr
    seeing = backtalk("fuzz", "-o", "seeing", "--execs", 100, "--", server)
    assert "no coverage" not in seeing.stdout + seeing.stderr
