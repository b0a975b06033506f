"""Each kind of extreme leads to a bug in code that the seed covers, which is missed without it."""

from pathlib import Path

import pytest

from support import read_json

KINDS = ["headroom", "sizes", "loops", "depth"]
EXECS = 40_000
BUILDS = {
    "asan": ([], {"asan": True}),
    "gcc-asan": ([], {"asan": True, "compiler": "gcc"}),
    "clang": ([], {}),
    "gcc": ([], {"compiler": "gcc"}),
    "stock": ([], {"plain": True}),
    "fortified": (["-D_FORTIFY_SOURCE=2"], {"plain": True, "compiler": "gcc"}),
}


def fuzz(backtalk, server, bug, out, off, status, *options):
    Path("seed.talk").write_text('> "abcdefgh"\n')
    backtalk("fuzz", "-i", "seed.talk", "-o", out, "--random-seed", 2, "--execs", EXECS, options,
             "--faults", "none", "--no-oracle", "command-injection", "--stop-on-finding",
             "--no-feedback", ",".join(off), "--", server, bug, status=status)
    return {row["name"]: row["entries"] for row in read_json(f"{out}/stats.json")["feedback"]}


@pytest.mark.parametrize("kind, build, bug", [
    ("headroom", "asan", "store_on_heap"),
    ("headroom", "asan", "store_on_stack"),
    ("headroom", "asan", "store_in_global"),
    ("headroom", "asan", "copy_to_stack"),
    ("headroom", "asan", "print_to_global"),
    ("headroom", "gcc-asan", "copy_to_stack"),
    ("headroom", "fortified", "copy_to_stack"),
    ("headroom", "fortified", "print_to_global"),
    ("headroom", "stock", "append_on_heap"),
    ("sizes", "stock", "copy_to_mapping"),
    ("loops", "clang", "wrap_counter"),
    ("loops", "gcc", "wrap_counter"),
    ("depth", "clang", "recurse"),
])
def test_an_extreme_leads_to_its_bug(backtalk, build_target, kind, build, bug):
    flags, options = BUILDS[build]
    server = build_target("extremes", *flags, **options)
    others = [other for other in KINDS if other != kind]

    entries = fuzz(backtalk, server, bug, "on", others, 1)
    assert 0 < entries[kind] < 20 and not any(entries[other] for other in others)
    [finding] = Path("on/findings").iterdir()
    replayed = backtalk("replay", finding, status=1).stdout
    assert ("descend" if bug == "recurse" else bug) in replayed

    entries = fuzz(backtalk, server, bug, "off", KINDS, 0)
    assert not any(entries[each] for each in KINDS)
