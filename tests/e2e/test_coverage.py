"""backtalk coverage."""

import json
import re
import struct
from pathlib import Path

import pytest

from stock_support import build_stock, write_talks
from support import TARGETS


def coverage(backtalk, *args):
    return json.loads(backtalk("coverage", "--json", *args).stdout)


def hits(summary):
    return [summary[unit]["hit"] for unit in ("functions", "blocks", "edges")]


def module_names(summary):
    return {Path(module["path"]).name for module in summary["modules"]}


def test_an_edge_counts_only_if_it_was_taken(backtalk, build_target):
    server = build_stock(build_target, strip=True)
    direct, detour, both = (
        coverage(backtalk, write_talks(name, *talks), "--", server)
        for name, talks in (("direct", ["h0"]), ("detour", ["h1"]), ("both", ["h1", "h0"]))
    )
    functions, blocks, edges = hits(direct)
    assert hits(detour) == [functions, blocks + 1, edges + 1]
    assert hits(both) == [functions, blocks + 1, edges + 2]
    assert direct["edges"]["total"] == both["edges"]["total"] > both["blocks"]["total"] > 200


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", ["-O2"]), ("gcc", ["-fno-pie", "-no-pie", "-Wl,-z,noseparate-code"]), ("clang", [])],
)
def test_the_target_behaves_as_ever(backtalk, build_target, compiler, flags):
    server = build_stock(build_target, *flags, compiler=compiler, strip=True)
    talks = write_talks("talks", "g g", "c c", "d d- d", "f", "f", "e")
    summary = coverage(backtalk, talks, "--", server)
    assert (summary["conversations"], summary["faults"]) == (6, 0)
    assert module_names(summary) == {"stock", "libpart.so.1", "plugin.so"}
    assert all(module["serves"] for module in summary["modules"])


def test_what_leads_to_a_crash_or_a_hang_counts(backtalk, build_target):
    server = build_stock(build_target)
    calm = coverage(backtalk, write_talks("calm", "z"), "--", server)
    talks = write_talks("wild", "z", "trap", "spin")
    wild = coverage(backtalk, talks, "--timeout", "100ms", "--env", "STOCK_WILD=1", "--", server)
    assert wild["faults"] == 2 and wild["blocks"]["hit"] > calm["blocks"]["hit"]


def test_states_and_unreached_functions_are_named(backtalk, build_target):
    server, talks = build_stock(build_target), write_talks("talks", "a b", "b")
    summary = coverage(backtalk, talks, "--", server)
    unique = {state["name"]: state["unique_functions"] for state in summary["states"]}
    assert unique["after 1 message"] == 1, "for_members() runs nowhere else"
    assert unique["start"] == 0 < unique["start-up"]
    largest = summary["unreached"][0]
    assert (largest["name"], Path(largest["file"]).name) == ("large_and_unreached", "stock.c")
    assert "for_members" not in [function["name"] for function in summary["unreached"]]

    text = backtalk("coverage", talks, "--", server).stdout
    assert "{hit}/{total}".format(**summary["blocks"]) in text
    assert "large_and_unreached (stock.c:" in text and "after 1 message" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_lcov_tells_the_lines_that_ran(backtalk, build_target, compiler):
    server = build_stock(build_target, "-O0", compiler=compiler)
    backtalk("coverage", "--lcov", "out.info", write_talks("talks", "a b"), "--", server)
    [record] = [record for record in Path("out.info").read_text().split("end_of_record\n")
                if f"SF:{TARGETS}/stock.c\n" in record]
    lines = re.findall(r"^DA:(\d+),(\d)$", record, re.M)
    source = (TARGETS / "stock.c").read_text().splitlines()
    marked = {str(number): str(int(line.endswith("runs */")))
              for number, line in enumerate(source, 1) if line.endswith(("runs */", "never */"))}
    assert len(marked) == 7 and marked.items() <= dict(lines).items()
    assert f"LF:{len(lines)}\nLH:{sum(int(count) for _, count in lines)}\n" in record
    assert "FNDA:1,for_members\n" in record and "FNDA:0,ask_child\n" in record
    guard = next(index for index, line in enumerate(source) if "large_and_unreached();" in line)
    assert sorted(re.findall(rf"^BRDA:{guard},0,\d,(.)$", record, re.M)) == ["0", "1"]


def test_a_run_is_measured_on_its_own_build_or_another(backtalk, build_target):
    server = build_target("stock", TARGETS / "stock_part.c", asan=True)
    backtalk("fuzz", "-o", "run", "-i", write_talks("seeds", "a b"), "--execs", 1, "--", server)
    own = coverage(backtalk, "--lcov", "own.info", "run")
    sources = re.findall(r"^SF:(.*)$", Path("own.info").read_text(), re.M)
    assert sources and all(Path(source).is_file() for source in sources)
    plain = coverage(backtalk, "run", "--", build_stock(build_target))
    assert own["conversations"] == plain["conversations"] > 0
    assert 0 < plain["blocks"]["hit"] < own["blocks"]["hit"] < own["blocks"]["total"]
    assert own["functions"]["total"] < 200, "the sanitizer's thousands are not the target's"


def test_other_fuzzers_corpora_count_like_conversations(backtalk, build_target):
    server = build_stock(build_target)
    expected = hits(coverage(backtalk, write_talks("talks", "a b"), "--", server))
    Path("raw").write_bytes(b"a\r\nb\r\n")
    Path("replay").write_bytes(b"".join(struct.pack("<I", 1) + one for one in (b"a", b"b")))
    assert hits(coverage(backtalk, "raw", "--", server)) == expected
    assert hits(coverage(backtalk, "--format", "aflnet", "replay", "--", server)) == expected
    assert hits(coverage(backtalk, "--format", "raw", "raw", "--", server)) < expected


def test_a_wrapper_script_is_not_the_target(backtalk, build_target):
    server, talks = build_stock(build_target), write_talks("talks", "a")
    Path("start").write_text(f"#!/bin/sh\nmkdir state\nexec {server[0]}\n")
    Path("start").chmod(0o755)
    assert module_names(coverage(backtalk, talks, "--", "./start")) == {"stock", "libpart.so.1"}


def test_the_program_goes_by_the_name_of_its_link_too(backtalk, build_target):
    server, talks = build_stock(build_target), write_talks("talks", "a")
    Path("alias").symlink_to(server[0])
    assert module_names(coverage(backtalk, "--cover", "alias", talks, "--", "./alias")) == {"stock"}


def test_real_sockets_give_the_same_edges_as_the_runtime(backtalk, build_target):
    server, talks = build_stock(build_target), write_talks("talks", "a b h1", "h0")
    modelled = coverage(backtalk, talks, "--", server)
    real = coverage(backtalk, "--executor", "socket", talks, "--", server)
    assert real["edges"] == modelled["edges"] and real["edges"]["hit"] > 0


def test_mistakes_are_explained(backtalk, build_target):
    server, talks = build_stock(build_target, strip=True), write_talks("talks", "a")

    def refusal(*args):
        return backtalk("coverage", *args, status=2).stderr

    assert "no debugging information" in refusal("--lcov", "out.info", talks, "--", server)
    assert not Path("out.info").exists()
    assert "folder that exists" in refusal("--lcov", "missing/out.info", talks, "--", server)
    assert "--cover" in refusal("--cover", "libmistyped", talks, "--", server)
    assert "missing" in refusal("missing", "--", server)
    assert "PROGRAM" in refusal(talks)
