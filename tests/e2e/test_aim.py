"""--diff, --focus and `coverage --why`."""

import difflib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support import FOUND_OR_NOT, TARGETS

SERVER, LIBRARY = TARGETS / "gates.c", TARGETS / "gates_part.c"
BUILDS = {
    "clang": dict(compiler="clang", asan=True),
    "gcc": dict(compiler="gcc"),
    "stock": dict(compiler="gcc", plain=True),
}
RACKS, RACKS_DATA = TARGETS / "racks.c", TARGETS / "racks_data.c"
WORDS = ["NAME", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN"]


def build(build_target, kind="stock", strip=False):
    options = BUILDS[kind]
    library = build_target("gates_part", "-shared", "-fPIC", "-Wl,-soname,libpart.so", **options)
    shutil.copy(library, "libpart.so")
    shutil.copy(build_target("gates", library, "-Wl,-rpath,$ORIGIN", **options), "gates")
    if strip:
        subprocess.run(["strip", "gates", "libpart.so"], check=True)
    Path("seeds").mkdir()
    Path("seeds/one.talk").write_text('> "HELLO\\r\\n"\n> "NAME me\\r\\n"\n')
    return Path("gates").resolve()


def line_of(mark, source=SERVER):
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


def diff_to(source, change):
    """The diff to the source as it is, from what `change` makes of its lines."""
    new = source.read_text().splitlines(keepends=True)
    names = (f"{side}/tests/targets/{source.name}" for side in "ab")
    return "".join(difflib.unified_diff(change(list(new)), new, *names))


def adding(source, *marks):
    numbers = [line_of(mark, source) for mark in marks]
    return diff_to(source, lambda lines: [x for n, x in enumerate(lines, 1) if n not in numbers])


def replacing(old, new, source=SERVER):
    return diff_to(source, lambda lines: "".join(lines).replace(new, old).splitlines(keepends=True))


def aim(backtalk, server, *options, diff=None, status=0):
    if diff is not None:
        Path("change.diff").write_bytes(diff.encode())
        options += ("--diff", "change.diff")
    command = ["fuzz", "-o", "out", "-i", "seeds", "--execs", 200, "--random-seed", 1, *options]
    return backtalk(*command, "--no-guess", "--", server, status=status)


def load(name):
    return json.loads(Path("out", name).read_text())


def statuses():
    return {(Path(x["file"]).name, x["line"]): x["status"] for x in load("focus.json")["lines"]}


@pytest.mark.parametrize("kind", BUILDS)
def test_the_account_tells_what_was_reached_and_what_blocks_the_rest(backtalk, build_target, kind):
    diff = adding(SERVER, "name body", "admin body", "start-up body")
    diff += adding(LIBRARY, "library hidden", "library body")
    done = aim(backtalk, build(build_target, kind), diff=diff.replace("\n", "\r\n"))
    assert load("stats.json")["focus"] == {"lines": 5, "lines_reached": 3}
    assert statuses() == {
        ("gates.c", line_of("name body")): "reached",
        ("gates.c", line_of("admin body")): "unreached",
        ("gates.c", line_of("start-up body")): "start-up",
        ("gates_part.c", line_of("library body", LIBRARY)): "reached",
        ("gates_part.c", line_of("library hidden", LIBRARY)): "unreached",
    }
    assert "Reached 3 of the 5 lines" in done.stdout
    assert f"handle (gates.c:{line_of('setting gate')})" in done.stdout
    assert "settings->admin != 0, which depends on something set at start-up" in done.stdout
    assert "part_verbose != 0, which depends on something set at start-up" in done.stdout


@pytest.mark.parametrize("kind", BUILDS)
def test_the_time_goes_to_the_message_that_runs_the_code(backtalk, build_target, kind):
    server = build(build_target, kind)
    Path("words.py").write_text("".join(
        f's_initialize("{word}")\ns_static("{word} ")\ns_string("me")\ns_static("\\r\\n")\n'
        f'session.connect(s_get("{word}"))\n'
        for word in WORDS
    ))

    def share(out, *options):
        options += ("-p", "words.py", "--strategies", "content", "--random-seed", 1)
        backtalk("fuzz", "-o", out, "--execs", 4000, *options, "--", server)
        rows = json.loads(Path(out, "stats.json").read_text())["message_table"]
        execs = {row["name"]: row["execs"] for row in rows}
        return execs.get("NAME", 0) / sum(execs.values())

    assert share("aimed", "--focus", "take_name") > 0.5 > share("plain")


def test_a_change_without_code_of_its_own_counts_for_the_lines_that_it_bears_on(
    backtalk, build_target
):
    server, comment = build(build_target), "    /* A name may be of any length. */\n"
    check = '    if (!*name)\n        return "";\n'
    aim(backtalk, server, diff=replacing(check + comment, comment))
    assert statuses() == {("gates.c", line_of("name body")): "reached"}
    aim(backtalk, server, diff=replacing("#define NAME_BYTES 32", "#define NAME_BYTES 24"))
    assert statuses() == {("gates.c", line_of("name size")): "reached"}

    done = aim(backtalk, server, diff=replacing("#include <errno.h>", "#include <stdio.h>"))
    assert "aims at nothing" in done.stderr and load("stats.json")["execs"] == 600
    assert not Path("out/focus.json").exists()


def build_racks(build_target, *more):
    Path("seeds").mkdir()
    for number, message in enumerate(["RN0", "RO", "RL", "HELLO"]):
        Path(f"seeds/{number}.talk").write_text(f'> "{message}\\r\\n"\n')
    return build_target("racks", RACKS_DATA, *more, **BUILDS["gcc"])


@pytest.mark.parametrize("mark, diff", [
    ("after the comment", replacing("rack = 0;\n", "/*\n    rack = 0;\n    */\n", RACKS)),
    ("use", replacing("200 old", "200 first", RACKS)),
    ("answer", replacing("500 old", "500 odd", RACKS_DATA)),
], ids=["commented out", "table after a function", "file of data"])
def test_a_change_counts_for_the_code_that_it_alters(backtalk, build_target, mark, diff):
    aim(backtalk, build_racks(build_target), "--execs", 1, diff=diff)
    assert list(statuses()) == [("racks.c", line_of(mark, RACKS))]


def test_the_whole_path_counts_before_a_namesake_that_is_not_at_hand(backtalk, build_target):
    namesake, line = Path("namesake.c").resolve(), line_of("use", RACKS)
    namesake.write_text('#line 1 "/nowhere/racks.c"\nint namesake(void) { return 1; }\n')
    names = "--- a/tests/targets/racks.c\n+++ b/tests/targets/racks.c\n"
    removal = f"{names}@@ -{line} +{line - 1},0 @@\n-    check();\n"
    aim(backtalk, build_racks(build_target, namesake), "--execs", 1, diff=removal)
    assert list(statuses()) == [("racks.c", line)]


def test_a_new_commit_of_a_submodule_may_bear_on_any_code(backtalk, build_target):
    server = build_racks(build_target)
    bump = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-Subproject commit 12\n+Subproject commit 34\n"
    done = aim(backtalk, server, "--execs", 1, diff=bump.format("tests/targets"))
    assert "change at tests/targets. It may bear on any" in done.stderr
    assert "touches no code" in aim(backtalk, server, diff=bump.format("docs/theme")).stdout


@pytest.mark.parametrize("name", ["limits.c", "limits.tbl"])
def test_an_included_file_of_data_is_code_of_the_server(backtalk, build_target, name):
    user = Path("user.c").resolve()
    Path(name).write_text("int limits[] = {1, 2};\n")
    user.write_text(f'#include "{name}"\nint limit(int i) {{ return limits[i]; }}\n')
    change = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n"
    change += "-int limits[] = {{1}};\n+int limits[] = {{1, 2}};\n"
    server = build_racks(build_target, user)
    aim(backtalk, server, "--execs", 1, diff=change.format(name))
    assert list(statuses()) == [("user.c", 2)]
    assert "touches no code" in aim(backtalk, server, diff=change.format(f"other_{name}")).stdout


def test_a_stored_value_is_followed_by_the_commands_that_use_it(backtalk, build_target):
    """Without the `aftermath` stage, about one run in ten finds this so soon. With it, seven do."""
    server = build_racks(build_target)
    Path("racks.py").write_text("".join(
        f's_initialize("{verb}")\ns_static("R{verb}")\ns_byte(48)\ns_static("\\r\\n")\n'
        f'session.connect(s_get("{verb}"))\n'
        for verb in "NOL"
    ))

    def run(out, *options):
        options += ("-p", "racks.py", "--strategies", "content,sequence", "--stop-on-finding")
        backtalk("fuzz", "-o", out, "--execs", 300, *options, "--", server, status=FOUND_OR_NOT)
        return json.loads(Path(out, "stats.json").read_text())

    focus = ("--focus", f"racks.c:{line_of('store', RACKS)}")
    aimed = [run(f"aimed{seed}", "--random-seed", seed, *focus) for seed in range(1, 11)]
    assert sum(stats["findings"] for stats in aimed) >= 4
    stages = run("plain", "--random-seed", 1)["stages"]
    assert [stage["execs"] for stage in stages if stage["name"] == "aftermath"] == [0]


def test_a_diff_that_touches_no_code_ends_the_run_at_once(backtalk, build_target):
    server = build(build_target)
    elsewhere = "--- a/{0}\n+++ b/{0}\n@@ -50 +50 @@\n-int old;\n+int new;\n"
    comment = replacing("/* Any name. */", "/* A name may be of any length. */")
    removal = "--- a/client/gates.c\n+++ b/client/gates.c\n@@ -50 +49,0 @@\n-    check();\n"
    others = [elsewhere.format(name) for name in ("README", "client/gates.c")]
    for diff in ("", comment, removal, *others):
        assert "touches no code" in aim(backtalk, server, diff=diff).stdout
        stats = load("stats.json")
        assert stats["execs"] == 0 and stats["focus"] == {"lines": 0, "lines_reached": 0}
    backtalk("status", "out")
    backtalk("report", "out")
    assert "not a unified diff" in aim(backtalk, server, diff="int x;\n", status=2).stderr


def test_a_source_that_is_not_at_hand_is_matched_by_its_path(backtalk, build_target):
    build(build_target)
    moved = f"-fdebug-prefix-map={TARGETS}=/nowhere/build/../tests/targets"
    server = build_target("gates", LIBRARY, moved, **BUILDS["stock"])
    aim(backtalk, server, diff=adding(SERVER, "name body"))
    assert statuses() == {("gates.c", line_of("name body")): "reached"}


def test_focus_takes_functions_files_and_lines(backtalk, build_target):
    server = build(build_target)
    aim(backtalk, server, "--focus", "count_name", "--focus", f"gates.c:{line_of('admin body')}")
    assert statuses()["gates.c", line_of("inlined body")] == "reached"
    unreached = [place for place, status in statuses().items() if status == "unreached"]
    assert unreached == [("gates.c", line_of("admin body"))]
    assert ("gates.c", line_of("name body")) not in statuses()
    aim(backtalk, server, "-j", 2, "--focus", "targets/gates_part.c")
    assert {file for file, _ in statuses()} == {"gates_part.c"}
    assert load("stats.json")["focus"]["lines"] == len(statuses())

    backtalk("report", "out")
    page = Path("out/report.html").read_text()
    assert "<h2>Blockers</h2>" in page and "settings-&#62;admin != 0" in page
    assert "mean take_name?" in aim(backtalk, server, "--focus", "take_nam", status=2).stderr
    assert "no code there" in aim(backtalk, server, "--focus", "gates.c:1", status=2).stderr


def test_without_dwarf_a_diff_is_refused_and_a_symbol_will_do(backtalk, build_target):
    server = build(build_target, strip=True)
    refused = aim(backtalk, server, diff=adding(SERVER, "name body"), status=2).stderr
    assert "no debugging information" in refused and "-g" in refused
    assert "Reached:\n  part_answer\n" in aim(backtalk, server, "--focus", "part_answer").stdout


@pytest.mark.parametrize("kind", BUILDS)
def test_blockers_are_ranked_and_explained(backtalk, build_target, kind):
    server = build(build_target, kind)
    printed = backtalk("coverage", "--json", "--source", TARGETS, "seeds", "--", server).stdout
    found = json.loads(printed)["blockers"]
    assert found[0]["source"].startswith("if (settings->admin)")
    assert [(x["line"], x["depends_on"], x["compared"], x["leads_to"]) for x in found[:4]] == [
        (line_of("setting gate"), "start-up", "settings->admin != 0", "administer"),
        (line_of("message gate"), "message", 'strncmp(..., "DEBUG") == 0', "debug"),
        (line_of("allocation gate"), "call", "malloc() == 0", "recover"),
        (line_of("state gate"), "message", "greeted == 77", "converse"),
    ]
    assert (found[2]["conversation"], found[2]["step"]) == ("seeds/one.talk", 3)
    causes = {blocker["compared"]: blocker["depends_on"] for blocker in found}
    assert (causes["part_verbose != 0"], causes["trusted != 0"]) == ("start-up", "message")


def test_a_stripped_program_has_blockers_too(backtalk, build_target):
    server = build(build_target, strip=True)
    first = backtalk("coverage", "--why", "seeds", "--", server).stdout.split("Branch\n")[1]
    place, needs, _, behind = first.splitlines()[:4]
    assert "gates+0x" in place and "the administrator is here" in behind
    assert "->0x4 != 0, which depends on something set at start-up" in needs


def test_code_behind_a_setting_is_aimed_at_in_its_configuration(backtalk, build_target):
    Path("tunable.conf").write_text("server_name = test\n")
    Path("out/corpus").mkdir(parents=True)
    Path("out/corpus/000000.talk").write_text('> "LIST things\\n"\n')
    Path("out/corpus/000001.talk").write_text(
        'config "tunable.conf" "allow_restore = enabled"\n'
        'config "tunable.conf" "archive_format = packed"\n> "LIST things\\n"\n'
    )
    options = ["--focus", "restore", "--vary-config", "tunable.conf", "--stop-on-finding"]
    command = ["--no-guess", "--", build_target("tunable"), "-c", "tunable.conf"]
    backtalk("fuzz", "-o", "out", "--execs", 20000, "--random-seed", 1, options, command, status=1)
    assert set(statuses().values()) == {"reached"}
