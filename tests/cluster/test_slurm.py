"""The job script under Debian's own Slurm. `make test-cluster` runs this inside with-slurm."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BACKTALK = ROOT / "build/backtalk"
TASKS = 4
SECONDS = 30


def run(*command):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, run("squeue", "--array")
        time.sleep(0.2)


def stats(task):
    path = Path(f"campaign/task-{task}/stats.json")
    return json.loads(path.read_text()) if path.exists() else {"elapsed_s": 0}


def conversations(task):
    """What each sends, without the notes and replies."""
    texts = (path.read_text() for path in Path(f"campaign/task-{task}/corpus").glob("*.talk"))
    return {tuple(re.findall(r"^>.*", text, re.MULTILINE)) for text in texts}


def fuzzer_of(task):
    lock = Path(f"campaign/task-{task}/.lock").stat().st_ino
    return int(re.search(rf"WRITE (\d+) \S+:{lock} ", Path("/proc/locks").read_text())[1])


def test_an_array_shares_all_and_survives_requeueing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKTALK", str(BACKTALK))
    run(BACKTALK, "cc", "-g", "-O1", ROOT / "tests/targets/vault.c", "-o", "vault")
    Path("seed.talk").write_text('> "CHILD x"\n')
    job = run("sbatch", "--parsable", f"--array=0-{TASKS - 1}", "--output=log-%a",
              ROOT / "examples/slurm/fuzz.sbatch", "campaign", SECONDS, "-i", "seed.talk",
              "--", "./vault").strip()
    wait_until(lambda: all(stats(task)["elapsed_s"] > 8 for task in range(TASKS)))
    early = [conversations(task) for task in range(TASKS)]

    # Task 1's node fails, and the last task, whose id is the array's, is warned of its time limit.
    victim = fuzzer_of(1)
    os.kill(victim, signal.SIGSTOP)
    run("scontrol", "requeue", f"{job}_1")
    os.kill(victim, signal.SIGKILL)
    run("scancel", "--batch", "--signal=USR1", f"{job}_{TASKS - 1}")
    wait_until(lambda: not run("squeue", "--noheader"))

    for task in range(TASKS):
        assert ("Resuming" in Path(f"log-{task}").read_text()) == (task in (1, TASKS - 1))
        assert SECONDS / 2 < stats(task)["elapsed_s"] < 2 * SECONDS
        assert set.union(*early) <= conversations(task)

    whole = json.loads(run(BACKTALK, "status", "--json", "campaign/shared"))
    assert whole["execs"] == sum(stats(task)["execs"] for task in range(TASKS))
    assert len(whole["machine_table"]) == TASKS
    assert all(machine["published"] and machine["received"] for machine in whole["machine_table"])
    names = [row["name"] for row in whole["finding_table"] if row["kind"] == "SIGSEGV"]
    assert len(names) == 1
    for task in range(TASKS):
        assert Path(f"campaign/task-{task}/findings/{names[0]}/case.talk").exists()
