"""Each mutation strategy finds a bug that the other two miss on the same budget."""

from collections import Counter
from pathlib import Path

import pytest

from support import FOUND_OR_NOT, TARGETS, read_json

STRATEGIES = ["head", "content", "sequence"]
DESCRIPTION = ["-p", TARGETS / "three_bugs.description"]


def bugs_in(run):
    reports = " ".join(path.read_text() for path in Path(run).glob("findings/*/finding.json"))
    return [name for name in STRATEGIES if f"{name}_bug" in reports]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_strategy_finds_its_own_bug_alone(backtalk, build_target, strategy):
    found = Counter()
    for seed in range(10):
        options = ["-o", seed, "--random-seed", seed, "--execs", 3000, "--strategies", strategy]
        run = backtalk("fuzz", DESCRIPTION, options, "--", build_target("three_bugs"),
                       status=FOUND_OR_NOT)
        bugs = bugs_in(str(seed))
        assert run.returncode == (1 if bugs else 0), run.stderr
        assert read_json(f"{seed}/stats.json")["execs"] == 3000
        found.update(bugs)
    assert found.pop(strategy, 0) >= 9
    assert all(count <= 1 for count in found.values()), found


def test_together_they_find_all_and_the_statistics_say_how(backtalk, build_target):
    options = ["--random-seed", 1, "--execs", 20_000]
    backtalk("fuzz", DESCRIPTION, options, "--", build_target("three_bugs"), status=1)
    assert bugs_in("backtalk-out") == STRATEGIES
    stats = read_json("backtalk-out/stats.json")
    assert [row["name"] for row in stats["strategies"] if row["execs"]] == [
        *STRATEGIES, "repeat", "grow", "fill", "reuse", "pairs"
    ]
    assert {"LOGIN", "PUT", "LOGOUT"} <= {r["name"] for r in stats["message_table"] if r["execs"]}
    assert {"LOGIN → 230", "PUT → 250"} <= {row["name"] for row in stats["state_table"]}
