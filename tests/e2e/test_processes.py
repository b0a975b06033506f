"""Servers that have several processes are rewound as one group."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from findings_support import findings, wait_until, write
from support import BUILD, Backtalk, read_json


def write_seed(*messages):
    Path("seed.talk").write_text("".join(f'> "{message}\\n"\n' for message in messages))
    return "seed.talk"


@pytest.mark.parametrize("build", [{}, {"plain": True}, {"asan": True}], ids=str)
def test_processes_that_count_together_never_disagree(build_target, build):
    played = Backtalk(BUILD / "exactness")(
        "--cases", 200, write_seed(*"abcd"), "--", build_target("team", **build))
    summary = json.loads(played.stdout)
    assert summary["differences"] == summary["crashed"] == summary["restarts"] == 0
    assert summary["replies"] > 200 and summary["features"] > 0 and summary["forks"] < 20


@pytest.mark.parametrize("build", [{}, {"plain": True}], ids=["clang", "stock"])
def test_a_crash_in_the_monitor_is_found_and_confirmed(backtalk, build_target, build):
    seed = write_seed("NAME guest", "PROVE it", "ROLE reader")
    server = build_target("team", **build)
    backtalk("fuzz", "-o", "out", "--no-guess", "-i", seed, "--random-seed", 1, "--execs", 20000,
             "--stop-on-finding", "--", server, status=1)
    assert read_json("out/stats.json")["executor"] == "rewind"
    [folder] = Path("out/findings").iterdir()
    finding = read_json(folder / "finding.json")
    assert " in change_role" in finding["summary"] and finding["confirmed_by"] == "sockets"
    assert "a child of the server" in (folder / "report.txt").read_text()
    assert finding["process"] == {"title": str(server), "user": os.geteuid(), "relation": "child"}


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_sanitizer_reports_from_a_program_that_was_executed(backtalk, build_target, compiler):
    server = build_target("team", asan=True, compiler=compiler)
    seed = write_seed("NAME guest", "PROVE it", "ROLE keeper")
    said = backtalk("replay", "--executor", "rewind", seed, "--", server, status=1).stdout
    assert "AddressSanitizer: SEGV" in said and "in change_role team.c" in said


@pytest.mark.parametrize("executor", ["rewind", "socket"])
def test_a_fork_by_another_process_hides_no_use_after_unmap(backtalk, build_target, executor):
    server = build_target("cousins")
    said = backtalk("replay", "--executor", executor, write("case.talk", '> "unmap"'), "--", server,
                    status=1).stdout
    assert "SIGSEGV in use_after_unmap" in said
    assert f'The process: "{server}", of user {os.geteuid()}, a child of the server' in said


@pytest.mark.parametrize("command, executor", [
    ("load", "rewind"), ("signal_children", "rewind"), ("signal_children", "socket")])
def test_what_processes_do_to_each_other_is_no_bug(backtalk, build_target, command, executor):
    played = backtalk("replay", "--executor", executor, write("case.talk", f'> "{command}"'), "--",
                      build_target("cousins"))
    assert '< "ok\\n"' in played.stdout


@pytest.mark.parametrize("executor", ["rewind", "fork"])
def test_a_child_may_fill_a_large_block_under_asan(backtalk, build_target, executor):
    case = write("case.talk", '> "fill"', '> "fill"')
    played = backtalk("replay", "--executor", executor, case, "--",
                      build_target("cousins", asan=True))
    assert played.stdout.count('< "ok\\n"') == 2


@pytest.mark.parametrize("command, status", [("give_up", 0), ("quit", 1)])
def test_a_failed_call_excuses_only_its_own_process(backtalk, build_target, command, status):
    case = write("case.talk", "fault alloc 1", f'> "{command}"')
    played = backtalk("replay", case, "--", build_target("cousins"), status=status)
    assert ("SIGABRT in abort_anyway" in played.stdout) == bool(status)


@pytest.mark.parametrize("build", [{"plain": True}, {"asan": True}], ids=str)
def test_a_program_that_is_executed_at_start_is_handed_the_listener(backtalk, build_target, build):
    server = build_target("cousins", **build)
    backtalk("fuzz", "-o", "out", "--no-guess", "-i", write("seed.talk", '> "load"', '> "quit"'),
             "--execs", 1, "--", server, "master", server, status=1)
    stats = read_json("out/stats.json")
    assert stats["executor"] == "rewind" and stats["blocks"] > 10
    [finding] = findings().values()
    assert finding["process"]["relation"] == "grandchild" and finding["confirmed_by"] == "sockets"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may change user")
def test_a_program_that_would_ignore_the_runtime_joins_the_group(backtalk, build_target):
    server = build_target("cousins")
    played = backtalk("replay", "--executor", "rewind", write("case.talk", '> "load"'), "--",
                      server, "mixed", server)
    assert '< "ok\\n"' in played.stdout


def test_each_client_has_a_session_of_its_own(backtalk, build_target):
    Path("two.talk").write_text('> "a"\n> "b"\nopen 2\n>2 "c"\n> "d"\n')
    played = backtalk("replay", "--executor", "rewind", "two.talk", "--", build_target("team"))
    counts = [line.split('"')[1] for line in played.stdout.splitlines() if " of " in line]
    assert counts == ["1 of 1\\n", "2 of 2\\n", "1 of 3\\n", "3 of 4\\n"]


def test_dropbear_draws_the_same_keys_each_time(backtalk, real_server):
    """It stirs files of /proc into them, and a state behind a key exchange must repeat."""
    server = real_server("dropbear")
    first, second = (
        backtalk("replay", "--executor", "rewind", server.options, server.seeds / "exchange.talk",
                 "--", server).stdout for _ in range(2))
    assert first == second and "ssh-ed25519" in first


def processes_of(program):
    def runs(process):
        try:
            return (process / "exe").readlink() == Path(program)
        except OSError:
            return False

    return [int(each.name) for each in Path("/proc").glob("[0-9]*") if runs(each)]


def test_no_process_outlives_a_killed_run(build_target, tmp_path):
    server = tmp_path / "team"
    server.write_bytes(Path(build_target("team")).read_bytes())
    server.chmod(0o755)
    command = [BUILD / "backtalk", "fuzz", "-o", "out", "--executor", "rewind", "--no-guess",
               "-i", write_seed("a"), "--time", "60s", "--", server]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        wait_until(lambda: len(processes_of(server)) >= 3)
        os.kill(run.pid, signal.SIGKILL)
    wait_until(lambda: not processes_of(server))


@pytest.mark.parametrize("name", ["ngircd", "nginx-pool"])
def test_auto_rewinds_a_real_server(backtalk, real_server, name):
    server = real_server(name)
    backtalk("fuzz", "-o", "out", "--no-guess", server.options, "-i", server.seeds, "--execs", 100,
             "--", server)
    stats = read_json("out/stats.json")
    assert stats["executor"] == "rewind" and stats["restarts"] == 0 and stats["blocks"] > 500
