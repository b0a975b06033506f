"""Runs that share a folder. tests/cluster does the same under Slurm."""

import json
import os
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from findings_support import findings, sent, wait_until, write, write_talk
from support import ROOT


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


@pytest.mark.parametrize("jobs, executor", [(1, "rewind"), (2, "fork"), (2, "socket")])
def test_a_private_file_stays_out_of_what_is_shared(backtalk, build_target, jobs, executor):
    write("private.txt", "quince-marmalade-77").chmod(0o600)
    write("public.txt", "gooseberry-jelly-42")
    write_talk("seed.talk", "GET public.txt", "GET private.txt")
    backtalk("fuzz", "-o", "out", "--sync", "shared", "-j", jobs, "--executor", executor,
             "-i", "seed.talk", "--execs", 50, "--", build_target("laggard"))
    backtalk("report", "out")

    def holders(text):
        files = [path for top in ("out", "shared") for path in Path(top).rglob("*")]
        return [path for path in files if path.is_file() and text in path.read_bytes()]

    assert holders(b"gooseberry") and not holders(b"marmalade")
    assert Path("out").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("array, task", [({}, "40"), ({"JOB_ID": "40", "TASK_ID": "3"}, "40_3")])
def test_the_slurm_script_requeues_its_own_task_alone(backtalk, build_target, array, task):
    write("bin/scontrol", "#!/bin/sh", 'echo "$@" > requeued').chmod(0o755)
    env = {f"SLURM_ARRAY_{name}": value for name, value in array.items()}
    env.update(SLURM_JOB_ID="40", BACKTALK=str(backtalk.path),
               PATH=f"{Path.cwd()}/bin:{os.environ['PATH']}")
    script = replace(backtalk, path=ROOT / "examples/slurm/fuzz.sbatch").under("bash")
    job = script.start("campaign", 600, "--", build_target("laggard"), env=env)
    wait_until(lambda: list(Path("campaign").glob("task-*/stats.json")))
    job.send_signal(signal.SIGUSR1)
    job.communicate(timeout=60)
    assert Path("requeued").read_text() == f"requeue {task}\n"
