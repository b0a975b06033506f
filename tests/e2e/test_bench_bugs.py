"""`bench bugs`, on a toy source package whose security patches the tests make."""

import difflib
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from bench.bugs import score
from bench.bugs.attribution import NOT_ATTRIBUTED, NOT_MENDED, Attribution
from bench.bugs.catalog import CATALOG
from bench.bugs.fixes import ACCESS
from bench.bugs.package import Bug, Package
from bench.bugs.programs import backtalk_toolchain
from bench.bugs.runs import Finding
from bench.bugs.source import Source
from bench.bugs.stopwatch import ticks_of
from bench.measure import BenchError
from bench.servers.server import Recipe, Server
from bench.settings import Settings
from support import BUILD, ROOT, TARGETS

# A message that starts with a letter from a to f crashes the server, each in its own function.
# The makefile does not know that server.c includes checks.h.
UPSTREAM = {
    "Makefile": "server: server.o\n",
    "one_client.h": (TARGETS / "one_client.h").read_text(),
    "checks.h": "static int is_refused(char letter) {\n    return 0;\n}\n",
    "server.c": """#include "checks.h"
#include "one_client.h"
#define BUG(name) __attribute__((noinline)) static void name(void) { *(volatile char *)8 = *#name; }
BUG(a) BUG(b) BUG(c) BUG(d) BUG(e) BUG(f)
static void begin(void) {}
static const char *handle(char *message, size_t len) {
    char letter = *message;
    if (is_refused(letter)) return "no\\n";
    if (letter == 'a') a();
    if (letter == 'b') b();
    if (letter == 'c') c();
    if (letter == 'e') e();
    if (letter == 'f') f();
    if (letter == 'd') d();
    return "ok\\n";
}
int main(void) { serve(begin, handle); }
""",
}

# Each patch as the file, the old text and the new. The second applies only after the first, and the
# third mends two bugs. Nothing mends e, and both the first and the third mend f.
FIRST = "    if (letter == 'a' || letter == 'f') return \"no\\n\";\n"
PATCHES = {
    "first.patch": [("server.c", "    if (is_refused", FIRST + "    if (is_refused")],
    "second.patch": [("server.c", FIRST, FIRST + "    if (letter == 'b') return \"no\\n\";\n")],
    "third.patch": [
        ("checks.h", "return 0", "return letter == 'c' || letter == 'f'"),
        ("server.c", "    if (letter == 'd') d();\n", ""),
    ],
}
BUGS = (
    Bug("A", "crash", None, ("first*",)),
    Bug("B", "crash", None, ("second*",)),
    Bug("C", "crash", None, ("third*:checks.h",)),
    Bug("D", "crash", None, ("third*:server.c",)),
)
CONTROL = "Source: toy\nMaintainer: Toy <toy@example.test>\n\nPackage: toy\nArchitecture: any\n"
CHANGELOG = """toy (1-1) stable; urgency=low

  * Toy.

 -- Toy <toy@example.test>  Mon, 01 Jan 2024 00:00:00 +0000
"""


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make_source_package(folder):
    write_files(folder / "toy-1", UPSTREAM)
    subprocess.run(["tar", "czf", "toy_1.orig.tar.gz", "toy-1"], cwd=folder, check=True)
    files, debian = dict(UPSTREAM), {"patches/series": "\n".join(PATCHES)}
    for patch, changes in PATCHES.items():
        lines = []
        for name, old, new in changes:
            before, files[name] = files[name], files[name].replace(old, new)
            texts = (text.splitlines(keepends=True) for text in (before, files[name]))
            lines += difflib.unified_diff(*texts, f"a/{name}", f"b/{name}", n=1)
        debian[f"patches/{patch}"] = "".join(lines)
    debian |= {"control": CONTROL, "changelog": CHANGELOG, "source/format": "3.0 (quilt)\n"}
    write_files(folder / "toy-1/debian", debian)
    subprocess.run(["dpkg-source", "--build", "toy-1"], cwd=folder, check=True)


class ToyServer(Server):
    seeds = Path("seeds")


TOY = Package(
    ToyServer("toy", "tcp:7007", (), "", "", recipe=Recipe("toy", "true", "make", "server")),
    "1-1",
    BUGS,
)
SETTINGS = Settings([], None, seconds=100, runs=1, fuzz_options=("--execs 3000",))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The benchmark's, with the toy's package where a download would have put it."""
    folder = tmp_path_factory.mktemp("bugs")
    make_source_package(folder / "sources/toy_1-1")
    return folder


@pytest.fixture(autouse=True)
def seeds(tmp_path, folder, monkeypatch):
    write_files(tmp_path, {"seeds/hello.talk": '> "hello\\n"\n'})
    monkeypatch.setenv("CCACHE_DIR", str(folder / "ccache"))


def table_rows(output):
    rows = [line.split("|")[1:-1] for line in output.splitlines() if line.startswith("|")]
    return {name.strip(): [cell.strip() for cell in cells] for name, *cells in rows}


def test_a_patch_is_left_out_with_those_that_need_it(folder):
    source = Source(TOY, folder)
    assert [sorted(source.to_bring_back(bug)) for bug in BUGS] == [
        ["first.patch", "second.patch"],
        ["second.patch"],
        ["third.patch:checks.h"],
        ["third.patch:server.c"],
    ]
    files = source.files_without(source.to_bring_back(*BUGS))
    assert files == {name: UPSTREAM[name].encode() for name in ("checks.h", "server.c")}


def test_the_rest_of_a_patch_stays_when_only_a_part_is_a_fix(folder):
    source = Source(replace(TOY, bugs=BUGS[2:3]), folder)
    files = source.files_without(source.to_bring_back(BUGS[2]))
    assert files["checks.h"] == UPSTREAM["checks.h"].encode() and b" d();" not in files["server.c"]


def test_a_finding_counts_only_for_the_fix_that_decides_it(folder, tmp_path):
    attribution = Attribution(Source(TOY, folder), BUILD / "backtalk", SETTINGS, folder)
    causes = {}
    for letter in "abcdefz":
        case = tmp_path / f"{letter}.talk"
        case.write_text(f'> "{letter}"\n')
        causes[letter] = attribution.cause_of(Finding(case.name, 0), case)
    assert causes == {
        **{letter: letter.upper() for letter in "abcd"},
        "e": NOT_MENDED,
        "f": NOT_ATTRIBUTED,
        "z": NOT_ATTRIBUTED,
    }


def test_a_crash_does_not_count_for_a_mistake_in_access_control(folder):
    bugs = (BUGS[0], replace(BUGS[1], kind=ACCESS))
    source = Source(replace(TOY, bugs=bugs), folder)
    attribution = Attribution(source, BUILD / "backtalk", SETTINGS, folder)
    assert attribution.suspects(Finding("", 0, kind="SIGSEGV")) == [bugs[0]]
    assert attribution.suspects(Finding("", 0, kind="auth-bypass")) == list(bugs)


def test_a_replay_that_cannot_run_is_not_taken_for_a_fix(folder, tmp_path):
    attribution = Attribution(Source(TOY, folder), BUILD / "backtalk", SETTINGS, folder)
    with pytest.raises(BenchError, match="gave no verdict"):
        attribution.cause_of(Finding("missing.talk", 0), tmp_path / "missing.talk")


def test_bugs_are_found_and_a_run_is_reused_only_for_the_same_options(folder, capsys):
    score.compare([TOY], SETTINGS, folder)
    first = capsys.readouterr()
    rows = table_rows(first.out)
    assert all(rows[bug.name][2].startswith("1 of 1 runs") for bug in BUGS)
    assert rows["All"] == ["4", "4"]
    assert first.out.count(NOT_MENDED) == first.out.count(NOT_ATTRIBUTED) == 1

    score.compare([TOY], replace(SETTINGS, reuse=True), folder)
    assert capsys.readouterr() == (first.out, "")

    both = replace(SETTINGS, reuse=True, fuzz_options=("--execs 3000", "--execs 1"))
    score.compare([TOY], both, folder)
    second = capsys.readouterr()
    assert table_rows(second.out)["All"] == ["4", "4", "0"]
    assert second.err.count(", run 1") == 1


def test_builds_are_shared_unless_the_instrumentation_differs(tmp_path):
    shutil.copy(BUILD / "backtalk", tmp_path)
    shutil.copytree(BUILD / "lib", tmp_path / "lib")
    own, copy = (backtalk_toolchain(each / "backtalk") for each in (BUILD, tmp_path))
    assert (copy.compiles, copy.links) == (own.compiles, own.links)

    (tmp_path / "lib/backtalk/libbacktalk-stub.a").write_text("another stub")
    other = backtalk_toolchain(tmp_path / "backtalk")
    assert other.compiles == own.compiles and other.links != own.links

    (tmp_path / "backtalk").write_text(f'#!/bin/sh\nexec {BUILD}/backtalk "$@" -fno-inline\n')
    assert backtalk_toolchain(tmp_path / "backtalk").compiles != own.compiles


def test_a_version_that_the_archive_lacks_is_named(folder, capsys):
    gone = replace(CATALOG[0], version="0.1-1")
    with pytest.raises(BenchError, match="lack dnsmasq"):
        score.compare([gone], SETTINGS, folder)
    assert "the archive no longer has dnsmasq 0.1-1" in capsys.readouterr().out


def test_cpu_time_includes_a_grandchild_that_nobody_has_waited_for():
    burn = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
    command = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", burn]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        ticks = ticks_of(Path("/proc", str(shell.pid)))
        shell.communicate(b"\n")
    assert ticks / os.sysconf("SC_CLK_TCK") > 0.15


def test_the_docs_list_what_the_benchmark_has():
    listed = subprocess.check_output([sys.executable, "-m", "bench.bugs"], cwd=ROOT, text=True)
    pages = [ROOT / "docs/benchmarks.md", ROOT / "docs/benchmarks/bug-list.md"]
    documented = "".join(page.read_text() for page in pages)
    rows = [" ".join(line.split()) for line in listed.splitlines() if line[2:3].isalpha()]
    rows = [row for row in rows if row.startswith("|")]
    assert len(rows) > 40
    assert [row for row in rows if row not in documented] == []
