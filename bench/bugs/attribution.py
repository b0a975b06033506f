"""Tells which bug a finding is: the one without whose fix it fails, and with whose fix it does not.

The two builds have every other fix, apart from those that cannot be applied without this one, which
both lack. A build is made only when a finding needs it.
"""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .. import varied
from ..measure import BenchError
from ..settings import Settings
from .fixes import ACCESS, TIMING
from .package import Bug
from .programs import backtalk_toolchain, build_without
from .runs import Finding, Run, write_json
from .source import Patches, Source

FAILS, PASSES = ("reproduced", "different crash"), ("passed", "diverged")

# What is said of a finding that counts for no bug.
NOT_MENDED = "fails with every fix"
NOT_ATTRIBUTED = "depends on no single fix"

FINDINGS_OF_ACCESS = ("auth-bypass", "path-escape", "command-injection")


def can_show(finding: Finding, bug: Bug) -> bool:
    """A fix that takes a feature away also ends the crashes behind it, which are other bugs."""
    return bug.kind not in (ACCESS, TIMING) or finding.kind in FINDINGS_OF_ACCESS


def has_settings(case: Path) -> bool:
    facts = case / "finding.json"
    return facts.exists() and bool(json.loads(facts.read_text()).get("settings"))


@dataclass(frozen=True)
class Attribution:
    source: Source
    backtalk: Path
    settings: Settings
    folder: Path

    def replay(self, case: Path, left_out: Patches) -> str:
        """Returns Backtalk's verdict."""
        package = self.source.package
        toolchain = backtalk_toolchain(self.backtalk)
        program = build_without(left_out, self.source, toolchain, self.folder)
        with self.settings.launch(package.server, program) as launch:
            command = [str(self.backtalk), "replay", *launch.options]
            command += package.options_for(self.backtalk)
            command += varied.permission(package.name, launch) if has_settings(case) else []
            command += ["--cwd", str(launch.folder), str(case), "--", *launch]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        verdict = done.stdout.rstrip().rpartition("\n")[2]
        if not verdict.startswith((*FAILS, *PASSES, "inconclusive")):
            raise BenchError(f"`{' '.join(command)}` gave no verdict:\n{done.stderr[-2000:]}")
        return verdict

    def is_decided_by(self, bug: Bug, case: Path) -> bool:
        without = self.source.to_bring_back(bug)
        if not self.replay(case, without).startswith(FAILS):
            return False
        mended = self.source.with_dependents(without - self.source.fixes[bug])
        return self.replay(case, mended).startswith(PASSES)

    def suspects(self, finding: Finding) -> list[Bug]:
        """To save builds, the bugs whose fix changes a file on the stack come first."""
        stack = [Path(file).name for file in finding.files]

        def depth(bug: Bug) -> int:
            changed = {Path(path).name for path in self.source.paths_in(self.source.fixes[bug])}
            return next((index for index, name in enumerate(stack) if name in changed), len(stack))

        possible = [bug for bug in self.source.package.bugs if can_show(finding, bug)]
        return sorted(possible, key=depth)

    def cause_of(self, finding: Finding, case: Path, among: set[str] | None = None) -> str:
        """`among` names the only bugs that matter, which saves the builds for the others."""
        if self.replay(case, frozenset()).startswith(FAILS):
            return NOT_MENDED
        suspects = [bug for bug in self.suspects(finding) if among is None or bug.name in among]
        return next((bug.name for bug in suspects if self.is_decided_by(bug, case)), NOT_ATTRIBUTED)

    def causes(self, run: Run) -> dict[str, str]:
        """For each finding's path, a bug's name or why there is none. Kept with the run."""
        kept = run.folder / "causes.json"
        causes: dict[str, str] = json.loads(kept.read_text()) if kept.exists() else {}
        for finding in run.findings:
            if finding.path not in causes:
                causes[finding.path] = self.cause_of(finding, run.folder / finding.path)
                write_json(kept, causes)
        return causes
