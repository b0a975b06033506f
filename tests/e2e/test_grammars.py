"""A field's grammar finds the bugs in its language, which mutation of bytes misses."""

from pathlib import Path

import pytest

from support import FOUND_OR_NOT, TARGETS, read_json


@pytest.mark.parametrize("grammar, bugs", [(1, {"digit_at", "matches"}), (0, set())])
def test_a_limit_in_a_call_and_a_deep_pattern(backtalk, build_target, grammar, bugs):
    description = ["-p", TARGETS / "reckoner.description", "--set", f"grammar={grammar}"]
    backtalk("fuzz", description, "--random-seed", 1, "--execs", 10_000,
             "--", build_target("reckoner"), status=FOUND_OR_NOT)
    findings = [read_json(path) for path in Path("backtalk-out").glob("findings/*/finding.json")]
    assert {finding["summary"].split()[2] for finding in findings} == bugs
