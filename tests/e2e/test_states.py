"""The state engine, on targets whose bugs only a stateful search can reach."""

import os
import subprocess
from pathlib import Path

import pytest

from support import BUILD, TARGETS, read_json

FLIGHT_BUDGET = 60_000


@pytest.fixture
def one_line():
    Path("seed").write_bytes(b"hello there\r\n")
    return ["-i", "seed"]


def hunt(backtalk, program, execs, seed, *options):
    """The run's folder if it found something, else None."""
    out = Path(f"run-{len(list(Path().glob('run-*')))}")
    options = ["-o", out, "--execs", execs, "--random-seed", seed, "--stop-on-finding", options]
    done = backtalk("fuzz", options, "--", program, status=None)
    assert done.returncode in (0, 1), done.stderr
    return out if done.returncode else None


def minimal_case(run):
    (case,) = run.glob("findings/*/case.talk")
    return case


def sent(path):
    return [line for line in path.read_text().splitlines() if line.startswith(">")]


def state_names(run):
    return [state["name"] for state in read_json(Path(run) / "stats.json")["state_table"]]


@pytest.mark.parametrize("schedule", ["yield", "profile"])
def test_four_flights_in_order_are_found(backtalk, build_target, schedule):
    harness = build_target("four_flights")
    runs = [hunt(backtalk, harness, FLIGHT_BUDGET, n, "--schedule", schedule) for n in range(10)]
    found = [run for run in runs if run]
    assert len(found) >= 9
    assert len(sent(minimal_case(found[0]))) == 4
    assert "reproduced" in backtalk("replay", minimal_case(found[0]), status=1).stdout
    assert state_names(found[0]) == [f"flight {number}" for number in range(1, 5)]


@pytest.mark.parametrize("flight", range(1, 5))
def test_no_single_flight_finds_them(backtalk, build_target, flight):
    harness = build_target("four_flights")
    for seed in range(2):
        assert not hunt(backtalk, harness, FLIGHT_BUDGET, seed, "--schedule", f"only:{flight}")
    states = read_json("run-0/stats.json")["state_table"]
    assert [state["execs"] for state in states if state["execs"]] == [FLIGHT_BUDGET]
    assert states[flight - 1]["execs"] == FLIGHT_BUDGET


def test_with_a_description_only_a_flights_fields_are_mutated(backtalk, build_target):
    options = ["-p", TARGETS / "four_flights.description", "--strategies", "head,content"]
    run = hunt(backtalk, build_target("four_flights"), FLIGHT_BUDGET, 1, options)
    assert run
    flights = [line for path in run.glob("corpus/*.talk") for line in sent(path)]
    assert flights and all(line.startswith("> FLIGHT ") for line in flights)


def test_a_harness_in_cxx_runs_alone_and_under_the_fuzzer(backtalk):
    command = [BUILD / "backtalk", "c++", "-O1", "-x", "c++", TARGETS / "four_flights.c"]
    subprocess.run([*command, "-o", "harness"], check=True, env=os.environ | {"BACKTALK_CC": "gcc"})
    subprocess.run(["./harness"], check=True)
    assert hunt(backtalk, "./harness", FLIGHT_BUDGET, 1)


@pytest.mark.parametrize("flags", [[], ["-DUNROLLED"]], ids=["table", "unrolled"])
def test_six_secret_words_fall(backtalk, build_target, one_line, flags):
    for seed in range(3):
        run = hunt(backtalk, build_target("six_words", *flags), 200_000, seed, one_line)
        assert run and len(sent(minimal_case(run))) == 6


def test_an_early_message_overflows_two_messages_later(backtalk, build_target, one_line):
    for seed in range(2):
        run = hunt(backtalk, build_target("late_overflow", asan=True), 200_000, seed, one_line)
        assert run and minimal_case(run).parent.name.startswith("global-buffer-overflow")


@pytest.mark.parametrize(
    "signal, name",
    [
        ("auto", "state 3"),
        ("reply", "message → ok"),
        ("flights", "after 2 messages"),
        ("size", "reply under 8 bytes"),
        ("cost", "work under "),
    ],
)
def test_states_are_named_by_their_signal(backtalk, build_target, one_line, signal, name):
    server = build_target("six_words", "-DDECLARED")
    hunt(backtalk, server, 20_000, 1, one_line, "--state-signal", signal)
    assert any(state.startswith(name) for state in state_names("run-0"))


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--schedule", "best"], "yield, profile, uniform or only:N"),
        (["--schedule", "only:5"], "The longest seed delivers 4"),
        (["--max-entries", 5], "needs --schedule profile"),
        (["--strategies", "head"], "needs a description"),
    ],
)
def test_options_that_cannot_work_are_refused(backtalk, build_target, options, complaint):
    done = backtalk("fuzz", "--execs", 100, options, "--", build_target("four_flights"), status=2)
    assert complaint in done.stderr
