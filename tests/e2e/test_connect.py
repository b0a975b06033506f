"""--connect. Each test has a network namespace of its own, with nothing in it but loopback."""

import sys
import time
from pathlib import Path

import pytest

from findings_support import findings, write, write_talk
from support import read_json

FUZZ = ["fuzz", "-o", "out", "--no-guess", "--random-seed", 1, "--reply-timeout", "100ms"]
REPLAY = ["replay", "--reply-timeout", "1s"]  # ample for a reply that a test counts on
HERE = ["--connect", "127.0.0.1:7001"]

# Pid 1 of the namespaces: the end of the command is the end of every server.
BENCH = """
import fcntl, socket, struct, subprocess, sys, time
SET_FLAGS, UP = 0x8914, 0x49
with socket.socket() as handle:
    fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
if sys.argv[1]:
    subprocess.Popen(sys.argv[1], shell=True)
    while not any(":1B59 " in open(f"/proc/net/{kind}").read() for kind in ("tcp", "udp")):
        time.sleep(0.01)
sys.exit(subprocess.call(sys.argv[2:]))
"""

# Logs when each datagram comes, and ends at one that begins with "DIE".
DATAGRAMS = """
import socket, time
server = socket.socket(type=socket.SOCK_DGRAM)
log = open("heard", "a", buffering=1)
server.bind(("0.0.0.0", 7001))
while not (got := server.recvfrom(65536))[0].startswith(b"DIE"):
    print(time.monotonic(), file=log)
    server.sendto(b"heard", got[1])
"""


@pytest.fixture
def bench(backtalk):
    """bench(SERVER) is the command, beside a server that this shell command has started."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    return lambda server="": backtalk.under(unshare, sys.executable, "-c", BENCH, server)


@pytest.fixture
def parlour(build_target):
    return f"{build_target('parlour', plain=True)} 7001"


@pytest.fixture
def datagrams():
    return f"{sys.executable} {write('server.py', DATAGRAMS)}"


def test_replies_guide_the_run(bench, parlour):
    write_talk("seed.talk", "what", "COUNT")
    bench(parlour)(FUZZ, HERE, "-i", "seed.talk", "--execs", 40)
    stats = read_json("out/stats.json")
    assert (stats["executor"], stats["execs"], stats["edges"]) == ("connect", 40, None)
    assert stats["states"] > 1


def test_a_server_that_stays_down_ends_the_run_and_the_last_cases_are_kept(bench, parlour):
    write_talk("seeds/a.talk", "COUNT")
    write_talk("seeds/b.talk", "COUNT", "CRASH")
    write_talk("seeds/c.talk", "RARE")
    run = bench(parlour)(FUZZ, HERE, "-i", "seeds", "--recovery-time", "200ms", status=3)
    assert "stayed down" in run.stderr and "out/last-cases" in run.stderr
    *earlier, last = [path.read_text() for path in sorted(Path("out/last-cases").iterdir())]
    assert "CRASH" in last and any("COUNT" in text for text in earlier)


@pytest.mark.parametrize("command, kind", [("CRASH", "crash"), ("SPIN", "hang")])
def test_the_restart_command_lets_a_finding_be_confirmed(bench, parlour, command, kind):
    write_talk("seed.talk", "COUNT", command)
    restart = ["--restart", "[ ! -e pid ] || kill $(cat pid); "
               "while grep -q ':1B59 00000000:0000' /proc/net/tcp; do sleep 0.01; done; "
               f"echo $$ > pid; exec {parlour}"]
    bench()(FUZZ, HERE, restart, "-i", "seed.talk", "--stop-on-finding", "--execs", 1, status=1)
    ((folder, finding),) = findings().items()
    assert (finding["kind"], finding["confirmed"]) == (kind, True)
    Path("pid").unlink()
    assert bench()("replay", folder, status=1).stdout.endswith("reproduced\n")


def test_a_datagram_server_is_seen_to_die(bench, datagrams):
    case = write_talk("case.talk", "hello", "DIE")
    played = bench(datagrams)(REPLAY, "--connect", "udp:localhost:7001", case, status=1).stdout
    assert '< "heard"' in played and played.endswith("reproduced\n")


def test_the_rate_is_a_limit(bench, datagrams):
    case = write_talk("case.talk", *["hello"] * 10)
    began = time.monotonic()
    bench(datagrams)(REPLAY, "--connect", "udp:127.0.0.1:7001", "--rate", 20, case)
    heard = len(Path("heard").read_text().split())
    assert 10 <= heard <= 20 * (time.monotonic() - began) + 1


def test_another_host_needs_leave_each_time(bench, datagrams):
    """127.1 leads to loopback too, but the guard trusts only the plain form."""
    there = ["--connect", "udp:127.1:7001"]
    assert "--allow-remote" in bench(datagrams)(FUZZ, there, status=2).stderr
    assert Path("heard").read_text() == ""
    bench(datagrams)(FUZZ, there, "--allow-remote", "--execs", 1)
    heard = Path("heard").read_text()
    assert heard
    assert "--allow-remote" in bench(datagrams)("fuzz", "-o", "out", status=2).stderr
    assert Path("heard").read_text() == heard


def test_a_conversation_cannot_lead_to_another_port(bench, parlour, build_target):
    other = f"{build_target('parlour', plain=True)} 7002"
    both = f"{other} & until grep -q ':1B5A ' /proc/net/tcp; do sleep 0.01; done; {parlour}"
    case = write("case.talk", "open 2 tcp:7002", "open 3 tcp:7001")
    played = bench(both)(REPLAY, HERE, case).stdout
    assert '<2 "hello' not in played and '<3 "hello' in played


@pytest.mark.parametrize("args, words", [
    (["--connect", "7001"], "takes [tcp:|udp:]HOST:PORT"),
    (["--connect", "::1:7001"], "takes [tcp:|udp:]HOST:PORT"),
    (["--connect", "localhost:70000"], "takes [tcp:|udp:]HOST:PORT"),
    ([*HERE, "--", "true"], "not both"),
    ([*HERE, "-j", "2"], "one job"),
    ([*HERE, "--helper", "true"], "--helper is for a program"),
    (["--", "true"], "--reply-timeout needs --connect"),
])
def test_wrong_usage_is_explained(bench, args, words):
    assert words in bench()(FUZZ, args, status=2).stderr


def test_a_missing_server_is_explained(bench):
    assert "no server answers at 127.0.0.1:7001" in bench()(FUZZ, HERE, status=3).stderr
