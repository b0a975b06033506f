"""A target that cannot be fuzzed gives exit status 3, the cause, and its own last words."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "options, fault, cause",
    [
        ([], "exits", "exited with status 7 before it waited for a client"),
        ([], "crashes", "was ended by SIGSEGV"),
        ([], "never-listens", "never listened on a socket"),
        ([], "never-reads", "listens on tcp:7000, but never accepts or reads"),
        (["--port", "udp:53"], "none", "never listened on udp:53, only on tcp:7000"),
    ],
)
def test_a_bad_start_is_explained(backtalk, build_target, options, fault, cause):
    result = backtalk("fuzz", options, "--", build_target("idler"), fault, status=3, timeout=60)
    assert cause in result.stderr
    assert "starting \\x1b[31mup" in result.stderr


@pytest.mark.parametrize(
    "program, cause",
    [
        ("./missing", "No such file or directory"),
        ("no-such-server", "it is not in PATH"),
        ("./notes.txt", "Permission denied"),
        ("./server -c conf", "leave out the quotes"),
        ("DEBUG=1", "--env NAME=VALUE"),
        ("./folder", "Is a directory"),
        ("server", "Write ./server for the one in this folder"),
    ],
)
def test_a_program_that_cannot_run_is_explained(backtalk, program, cause):
    Path("notes.txt").write_text("not a program\n")
    Path("folder").mkdir()
    Path("server").touch(0o755)
    assert cause in backtalk("fuzz", "--", program, status=3).stderr
