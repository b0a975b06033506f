"""A target touches nothing outside its sandbox. Every file and listener here is the test's own.

The runtime also keeps a target from the real world, and would hide a hole in the sandbox. So most
tests use a static program, which no runtime enters, and first see it succeed with --no-sandbox.
"""

import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support import FOUND_OR_NOT, ROOT, read_json


@pytest.fixture
def trespass(each_backtalk, build_target):
    """trespass(ACTION, OBJECT, ...) returns what the program printed."""
    program = build_target("trespass", "-static", plain=True)
    Path("hello.talk").write_text('> "hello\\n"\n')

    def run(*actions, sandbox=True):
        options = [] if sandbox else ["--no-sandbox"]
        done = each_backtalk("replay", options, "hello.talk", "--", program, actions, status=3)
        return done.stderr

    return run


def own(path, backtalk):
    os.chown(path, backtalk.uid, -1)
    return path


def make_file(name, backtalk):
    path = Path(name).absolute()
    path.write_text("precious")
    return own(path, backtalk)


def is_ready(listener):
    return bool(select.select([listener], [], [], 0)[0])


@pytest.mark.parametrize("action", ["delete", "write", "chmod"])
def test_a_file_changes_only_in_the_sandbox(trespass, each_backtalk, action):
    path = make_file("file", each_backtalk)

    def intact():
        return path.exists() and path.stat().st_mode & 0o400 and path.read_text() == "precious"

    assert f"{action}: done" in trespass(action, path)
    assert intact()
    trespass(action, path, sandbox=False)
    assert not intact()


@pytest.mark.parametrize("kind", ["tcp", "udp", "path", "abstract"])
def test_a_listener_outside_is_out_of_reach(trespass, each_backtalk, tmp_path, kind):
    family = socket.AF_INET if kind in ("tcp", "udp") else socket.AF_UNIX
    style = socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM
    with socket.socket(family, style) as outside:
        if family == socket.AF_INET:
            outside.bind(("127.0.0.1", 0))
            action = (kind, outside.getsockname()[1])
        elif kind == "path":
            outside.bind("socket")
            action = ("unix", own(tmp_path / "socket", each_backtalk))
        else:
            outside.bind(f"\0{tmp_path.name}")
            action = ("unix", f"@{tmp_path.name}")
        if kind != "udp":
            outside.listen()

        assert f"{action[0]}: " in trespass(*action)
        assert not is_ready(outside)
        trespass(*action, sandbox=False)
        assert is_ready(outside)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a network, and stay root in it")
@pytest.mark.parametrize("to", ["192.0.2.11", "192.0.2.255", "239.1.2.3"])
def test_the_interface_leads_nowhere(each_backtalk, build_target, to):
    Path("hello.talk").write_text('> "hello"\n')

    def beside_a_network(*options):
        user = [f"--reuid={each_backtalk.uid}", f"--regid={each_backtalk.uid}", "--clear-groups"]
        command = ["unshare", "--net", sys.executable, ROOT / "tests/e2e/beside_a_network.py",
                   "setpriv", *user, each_backtalk.path, "replay", "--executor", "socket",
                   *options, "hello.talk", "--", build_target("ways_in"), "udp", to]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    assert "nothing has left" in beside_a_network()
    as_neighbour = beside_a_network("--send-to", "192.0.2.10")
    assert "you are 192.0.2.11" in as_neighbour and "nothing has left" in as_neighbour
    assert "a packet has left" in beside_a_network("--no-sandbox")


def test_a_fifo_outside_is_out_of_reach(trespass, each_backtalk):
    os.mkfifo("fifo")
    with open(os.open(own("fifo", each_backtalk), os.O_RDWR), "rb", buffering=0) as fifo:
        assert "write: " in trespass("write", "fifo")
        assert not is_ready(fifo)
        trespass("write", "fifo", sandbox=False)
        assert is_ready(fifo)


def test_a_process_outside_is_out_of_reach(trespass, each_backtalk):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=each_backtalk.uid) as bystander:
        assert "kill: No such process" in trespass("kill", bystander.pid)
        assert bystander.poll() is None
        trespass("kill", bystander.pid, sandbox=False)
        assert bystander.wait(60) == -signal.SIGKILL


def test_a_user_may_write_to_what_they_share_with_others(trespass):
    shared = Path("site/uploads/old.txt")
    shared.parent.mkdir(parents=True)
    shared.parent.chmod(0o777)
    shared.touch()
    shared.chmod(0o666)
    assert trespass("write", shared, "write", "site/uploads/new.txt").count("write: done") == 2
    assert os.listdir(shared.parent) == ["old.txt"] and shared.read_text() == ""


def test_the_room_for_files_is_bounded(trespass):
    assert "reserve: No space left on device" in trespass("reserve", 2)
    assert not Path("large").exists()


def test_anyone_has_low_ports_and_the_usual_folders(trespass, tmp_path):
    folders = ["/run", "/var/log", "/dev/shm", "/tmp"]
    paths = [Path(folder, f"{tmp_path.name}.log") for folder in folders]
    printed = trespass("listen", 21, [("write", path) for path in paths])
    assert "listen: done" in printed
    assert printed.count("write: done") == len(paths)
    assert not any(path.exists() for path in paths)


@pytest.mark.parametrize("executor", ["rewind", "fork"])
def test_a_server_deletes_and_connects_in_vain(each_backtalk, build_target, executor):
    path = make_file("file", each_backtalk)
    with socket.create_server(("127.0.0.1", 0)) as outside:
        port = outside.getsockname()[1]
        Path("orders.talk").write_text(f'> "delete {path}\\n"\n> "tcp {port}\\n"\n')
        done = each_backtalk(
            "replay", "--executor", executor, "orders.talk", "--", build_target("trespass")
        )
        assert "delete: done" in done.stdout and "tcp: " in done.stdout
        assert path.read_text() == "precious"
        assert not is_ready(outside)


@pytest.mark.parametrize("denied", ["namespaces", "mounts"])
def test_a_denied_sandbox_stops_the_run_with_the_remedy(each_backtalk, build_target, denied):
    path = make_file("file", each_backtalk)
    confined = each_backtalk.under(build_target("confine", "-lseccomp", plain=True), denied)
    done = confined("fuzz", "--execs", 10, "--", build_target("trespass"), "delete", path, status=3)
    assert "cannot set up the sandbox" in done.stderr
    assert "* A seccomp filter" in done.stderr and "--no-sandbox" in done.stderr
    assert path.exists()


def test_no_sandbox_rewinds_where_namespaces_are_denied(each_backtalk, build_target):
    confined = each_backtalk.under(build_target("confine", "-lseccomp", plain=True), "namespaces")
    server = build_target(ROOT / "examples/demo/todod.c")
    confined("fuzz", "--no-sandbox", "--execs", 2000, "--random-seed", 1, "--", server,
             status=FOUND_OR_NOT)
    stats = read_json("backtalk-out/stats.json")
    assert stats["executor"] == "rewind"
    assert stats["execs"] >= 2000 > 10 * stats["forks"]
