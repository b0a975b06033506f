"""Runs that share a folder. tests/cluster does the same under Slurm."""

import json
from pathlib import Path

import pytest

from findings_support import findings, sent, wait_until, write, write_talk


def messages_of(run):
    return {line for path in Path(run).glob("corpus/*.talk") for line in sent(path.read_text())}


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_run_gets_the_conversations_and_findings_of_another(backtalk, build_target, jobs):
    vault = build_target("vault")
    write_talk("seeds/calm.talk", "only on a")
    write("seeds/crash.talk", "wait 1h", '> "LATE !"')
    backtalk("fuzz", "-o", "a", "--sync", "shared", "-i", "seeds", "--execs", 1, "--", vault,
             status=1)
    write("shared/notes.txt", "a foreign file")
    second = backtalk("fuzz", "-o", "b", "--sync", "shared", "-j", jobs, "--execs", 100,
                      "--", vault, status=1)
    assert "notes.txt" in second.stderr
    assert r"only on a\r\n" in messages_of("b")
    assert {folder.name for folder in findings("a")} <= {folder.name for folder in findings("b")}

    names = {folder.name for run in "ab" for folder in findings(run)}
    whole = json.loads(backtalk("status", "--json", "shared").stdout)
    assert sorted(row["name"] for row in whole["finding_table"]) == sorted(names)
    assert whole["execs"] == sum(row["execs"] for row in whole["machine_table"]) == 101
    assert len(whole["machine_table"]) == 2 and not whole["running"]
    assert ":b " in backtalk("status", "shared").stdout


def test_fuzzing_goes_on_while_the_folder_is_away(backtalk, build_target):
    vault = build_target("vault", "-DFIXED")
    fuzzer = backtalk.start("fuzz", "-o", "a", "--sync", "shared", "--", vault)
    wait_until(lambda: list(Path("shared").glob("machines/*.json")))
    Path("shared").rename("away")
    assert any("Fuzzing goes on" in line for line in fuzzer.stderr)

    write_talk("seed.talk", "only on b")
    backtalk("fuzz", "-o", "b", "--sync", "away", "-i", "seed.talk", "--execs", 1, "--", vault)
    Path("away").rename("shared")
    wait_until(lambda: r"only on b\r\n" in messages_of("a"))
    fuzzer.terminate()
    assert fuzzer.wait() == 0
