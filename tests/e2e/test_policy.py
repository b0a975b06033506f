"""The oracles for bugs that break a rule and never crash, on the zoo's office and its twin."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from findings_support import ZOO, findings, top_function, verdict, write, write_talk
from support import read_json

DESCRIBED = ["-p", ZOO / "office.description"]
ROOTED = ["--root", "site/files"]
LOGIN = ["USER keeper", "PASS giraffe"]
POLICIES = ["auth-bypass", "plaintext-injection", "command-injection", "path-escape",
            "resource-exhaustion"]
BUILDS = pytest.mark.parametrize("asan", [False, True], ids=["plain", "asan"])


@pytest.fixture
def office(build_target):
    write("site/files/rota", "ann feeds the lions")

    def command(mended=False, asan=False, without="PAGE,SORT,SEAT"):
        """Those three are slow."""
        flags = ["-lssl", "-lcrypto"] + ["-DMENDED"] * mended
        return ["--", build_target(ZOO / "office.c", flags, asan=asan), "site/files", without]

    return command


def only(*kinds):
    """Leaves to the defaults what they should turn on."""
    others = [kind for kind in POLICIES if kind not in kinds]
    others += ["memory-leak", "descriptor-leak", "uninitialized-reply"]
    asked_for = [kind for kind in kinds if kind in ("path-escape", "resource-exhaustion")]
    return [f"--oracle={kind}" for kind in asked_for] + [f"--no-oracle={kind}" for kind in others]


def fuzz(backtalk, execs, *args, status, out="out"):
    backtalk("fuzz", "-o", out, "--execs", execs, "--random-seed", 1, args, status=status)
    found = findings(out)
    assert all(finding["confirmed_by"] == "sockets" for finding in found.values()), found
    return found


def stage_execs(name, run="out"):
    return sum(stage["execs"] for stage in read_json(f"{run}/stats.json")["stages"]
               if stage["name"] == name)


def named_talk(*steps):
    """Each step is a message's name and its bytes, or bytes alone."""
    lines = [f'> {step[0]} "{step[1]}"' if isinstance(step, tuple) else f'> "{step}"'
             for step in steps]
    return write("case.talk", *lines)


@BUILDS
def test_a_missing_check_and_a_failed_login_are_two_bypasses(backtalk, office, asan):
    options = [DESCRIBED, only("auth-bypass")]
    found = fuzz(backtalk, 3000, options, office(asan=asan), status=1)
    reports = sorted((folder / "report.txt").read_text() for folder in found)
    assert len(reports) == 2
    assert "so the steps before it open the way" in reports[0] and "530 wrong" in reports[0]
    assert "A new client can send WAGE at once" in reports[1]

    for folder in found:
        assert verdict(backtalk("replay", folder, status=1)) == "reproduced"
        assert verdict(backtalk("replay", folder, office(mended=True))) == "passed"
    opened = backtalk("replay", next(iter(found)), office(without="login"), status=3)
    assert "not seen to ask for a login" in opened.stdout


def test_a_server_that_lets_anyone_in_breaks_no_rule(backtalk, office):
    server = office(without="login,PAGE,SORT,SEAT")
    assert not fuzz(backtalk, 500, DESCRIBED, only("auth-bypass"), server, status=0)
    assert stage_execs("logins") == 0


@pytest.mark.parametrize("steps", [
    [("READ", r"HELP rota\r\n")],
    ["HELP ", ("READ", r"READ rota\r\n")],
    [r"user a\npass GIRAFFE\n", ("READ", r"READ rota\r\n")],
    [r"USER a\nPA", r"SS giraffe\n", ("READ", r"READ rota\r\n")],
], ids=["another command", "end of another", "login in disguise", "login in pieces"])
@pytest.mark.parametrize("expects", [True, False], ids=["expect", "no expect"])
def test_what_only_looks_like_a_bypass_is_none(backtalk, office, steps, expects):
    text = (ZOO / "office.description").read_text()
    write("office", text if expects else re.sub(r', expect="\d+"', "", text))
    replay = ["replay", "-p", "./office", only("auth-bypass"), "case.talk"]
    named_talk(*steps)
    assert re.search(r'< "2\d\d .*\npassed\n$', backtalk(replay, office(mended=True)).stdout)

    named_talk(("USER", r"USER a\r\n"), ("PASS", r"PASS b\r\n"), ("READ", r"READ rota\r\n"))
    assert "auth-bypass" in backtalk(replay, office(), status=1).stdout


@pytest.mark.parametrize("rule, complaint", [
    ('s_require("REED", after="PASS")', "READ"),
    ('s_require(["READ", "PASS"], after="PASS")', "cannot come only after itself"),
    ('s_require("READ", after=[])', "a message, or a list of them"),
])
def test_a_bad_rule_is_refused(backtalk, rule, complaint):
    write("office", (ZOO / "office.description").read_text(), rule)
    assert complaint in backtalk("check", "-p", "./office", status=2).stderr


@BUILDS
def test_text_behind_starttls_is_found_inside_tls(backtalk, office, asan):
    # With --time, minimising takes only a part of the run.
    options = [DESCRIBED, "-p", "tls13", only("plaintext-injection"), "--time", "5m"]
    [folder] = fuzz(backtalk, 50, options, office(asan=asan), status=1)
    assert re.search(r'^> "STARTTLS\\r\\n\w', (folder / "case.talk").read_text(), re.M)
    assert verdict(backtalk("replay", folder, status=1)) == "reproduced"


@BUILDS
def test_a_shell_injection_is_found_where_the_shell_is_started(backtalk, office, asan):
    options = [only("command-injection"), "-i", write_talk("seed.talk", *LOGIN, "PAGE ann")]
    server = office(asan=asan, without="SORT,SEAT")
    found = fuzz(backtalk, 20000, options, "--stop-on-finding", server, status=1)
    [(folder, finding)] = found.items()
    assert (finding["kind"], top_function(finding)) == ("command-injection", "on_page")
    twin = office(mended=True, asan=asan, without="SORT,SEAT")
    assert verdict(backtalk("replay", folder, twin)) == "passed"


@BUILDS
def test_each_escape_is_found_where_it_happens(backtalk, office, asan):
    options = [DESCRIBED, ROOTED, only("path-escape")]
    found = fuzz(backtalk, 30000, options, office(asan=asan), status=1)
    assert sorted(map(top_function, found.values())) == ["on_list", "on_make", "on_read"]
    assert [path.name for path in Path("site").iterdir()] == ["files"]
    for folder in found:
        assert verdict(backtalk("replay", folder, office(mended=True))) == "passed"


@BUILDS
@pytest.mark.parametrize("message, other, resource",
                         [("SEAT 12", "SORT", "memory"), ("SORT zebra", "SEAT", "processor time")])
def test_a_costly_message_is_found(backtalk, office, asan, message, other, resource):
    options = [only("resource-exhaustion"), "-i", write_talk("seed.talk", message),
               "--stop-on-finding", "--time", "5m"]
    without = f"login,PAGE,{other}"
    [(folder, finding)] = fuzz(backtalk, 100000, options, office(asan=asan, without=without),
                               status=1).items()
    assert finding["summary"].lower().endswith(f"{message[:4].lower()} takes too much {resource}")
    twin = office(mended=True, asan=asan, without=without)
    assert verdict(backtalk("replay", folder, twin, status={0, 3})) != "reproduced"


@pytest.mark.parametrize("messages", [
    [r"PASS x\r\nSEAT 40000\r\n"], [r"SEAT 40000\r\nPASS x\r\n"], ["SEAT 40000", r"PASS x\r\n"],
])
def test_a_cost_is_named_after_the_request_that_has_it(backtalk, office, messages):
    talk = write("costly.talk", *(f'> "{message}"' for message in messages))
    played = backtalk("replay", talk, only("resource-exhaustion"),
                      office(without="login"), status=1)
    assert "SEAT takes too much memory" in played.stdout


@BUILDS
def test_the_twin_is_left_alone(backtalk, office, asan):
    twin = office(mended=True, asan=asan, without="nothing")
    backtalk("fuzz", "-o", "out", "--execs", 4000, "--random-seed", 1, DESCRIBED, ROOTED,
             only(*POLICIES), twin)
    # On a busy machine a message can seem costly, until it is tried again.
    assert {finding["kind"] for finding in findings("out").values()} <= {"resource-exhaustion"}
    assert all(stage_execs(stage) for stage in ["logins", "commands", "paths"])
    assert not fuzz(backtalk, 50, DESCRIBED, "-p", "tls13", only("plaintext-injection"), twin,
                    status=0, out="tls")
    assert stage_execs("upgrades", "tls")


@pytest.mark.parametrize("executor", ["fork", "socket"])
def test_a_log_with_the_clients_word_in_its_name_is_no_escape(backtalk, office, executor):
    replay = ["replay", ROOTED, "--executor", executor, "case.talk"]
    write_talk("case.talk", *LOGIN, "READ /../backtalk-canary")
    assert verdict(backtalk(replay, office(mended=True))) == "passed"
    assert "site/backtalk-canary, which lies outside" in backtalk(replay, office(), status=1).stdout


def test_a_finding_carries_its_root_and_stays_in_the_sandbox(backtalk, office):
    write_talk("seed.talk", *LOGIN, "MAKE /../backtalk-canary.new")
    [folder] = fuzz(backtalk, 1, "-i", "seed.talk", ROOTED, only("path-escape"), office(), status=1)
    copy = folder.rename("copied")
    assert f'root "{Path.cwd()}/site/files"' in (copy / "case.talk").read_text()
    assert verdict(backtalk("replay", copy, office(), status=1)) == "reproduced"

    assert "does not go with --no-sandbox" in backtalk(
        "replay", "--no-sandbox", copy, office(), status=2).stderr
    assert not Path("site/backtalk-canary.new").exists()

    Path("site").rename("moved")
    moved = [office()[:2], "moved/files"]
    assert "Give --root" in backtalk("replay", copy, moved, status=3).stdout
    backtalk("replay", copy, "--root", "moved/files", moved, status=1)


def test_an_escape_is_seen_while_files_elsewhere_are_renamed(backtalk, office):
    """A rename anywhere makes the kernel refuse a confined look-up of a path that goes up."""
    write_talk("case.talk", *LOGIN, "MAKE " + "/../files" * 20 + "/../backtalk-canary.new")
    command = ["replay", "case.talk", "--executor=socket", ROOTED, office()]
    churn = "import os\nwhile True: os.rename('here', 'there'); os.rename('there', 'here')"
    write("here", "")
    with subprocess.Popen([sys.executable, "-c", churn]) as renamer:
        try:
            for _ in range(5):
                assert "path-escape" in backtalk(command, status=1).stdout
        finally:
            renamer.kill()


@pytest.mark.parametrize("options, complaint", [
    ([ROOTED, "--no-sandbox"], "path-escape does not go with --no-sandbox"),
    (["--oracle=command-injection", "--no-sandbox"], "does not go with --no-sandbox"),
    (["--oracle=path-escape"], "Give --root"),
    (["--root=nowhere"], "is not a folder"),
])
def test_what_cannot_work_or_is_unsafe_is_refused(backtalk, office, options, complaint):
    assert complaint in backtalk("fuzz", "--execs", 1, options, office(), status=2).stderr


def test_a_running_server_gets_no_markers(backtalk):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"127.0.0.1:{server.getsockname()[1]}"
        for option in ["--oracle=command-injection", "--root=."]:
            refusal = backtalk("fuzz", "--execs", 1, "-o", option[2:6], "--connect", address,
                               option, status=2)
            assert "does not go with --connect" in refusal.stderr
        with pytest.raises(BlockingIOError):
            server.accept()
