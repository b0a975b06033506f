"""Keeps what each run left, so that hours of runs can be made in parts and judged later."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path

from ..servers.build import BUILD
from ..settings import Settings
from .contenders import Contender, Harvest
from .judge import Coverage
from .targets import Target

SHELF = BUILD / "bench-runs"


def store(harvest: Harvest, folder: Path) -> None:
    """The record comes last, so a folder without it holds no run."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, (_, talk) in enumerate(harvest.talks):
        shutil.copy(talk, folder / f"{number}.talk")
    for _, talk in harvest.talks[-1:]:
        for description in talk.parent.parent.glob("protocol-*"):
            shutil.copy(description, folder)  # the run's own copy, which its conversations name
    record = asdict(harvest) | {"talks": [second for second, _ in harvest.talks]}
    (folder / "record.new").write_text(json.dumps(record))
    (folder / "record.new").rename(folder / "record.json")


def load(folder: Path) -> Harvest:
    record = json.loads((folder / "record.json").read_text())
    talks = [(second, folder / f"{number}.talk") for number, second in enumerate(record["talks"])]
    counted = [Coverage(**each) for each in record["counted"]]
    return Harvest(**record | {"talks": talks, "counted": counted})


def harvest_of(
    target: Target, name: str, contender: Contender, number: int, settings: Settings
) -> Harvest:
    seconds = settings.seconds * contender.stamina
    label = re.sub(r"\W+", "-", f"{name} {contender.program.parent.name} {seconds:g}s {number}")
    folder = SHELF / target.name / label
    if not settings.reuse or not (folder / "record.json").exists():
        with settings.launch(target.server, contender.program) as launch:
            store(contender.run(launch, seconds, number), folder)
    return load(folder)
