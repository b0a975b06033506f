"""Fixtures for the end-to-end tests. Each test runs in an empty folder of its own, `tmp_path`.

    def test_a_crash_is_found(backtalk, build_target):
        server = build_target("overflow", asan=True)
        backtalk("fuzz", "--execs", 5000, "--random-seed", 1, "--", server, status=1)
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from bench.servers import SERVERS
from bench.servers.build import DEFAULT_FOLDER, Variant, build, unpack
from support import BUILD, NOBODY, Backtalk, Compiler

SESSION_VARIABLE = "BACKTALK_TEST_FOLDER"  # by which parallel workers share one


def make_open_folder(parent=None):
    """pytest's own folders are closed to other users, and so to servers that drop privileges."""
    folder = Path(tempfile.mkdtemp(prefix="backtalk-test-", dir=parent))
    folder.chmod(0o755)
    return folder


def pytest_configure(config):
    os.umask(0o022)
    if not hasattr(config, "workerinput"):
        folder = make_open_folder()
        os.environ[SESSION_VARIABLE] = str(folder)
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.fixture(scope="session")
def session_folder():
    return Path(os.environ[SESSION_VARIABLE])


@pytest.fixture(autouse=True)
def tmp_path(session_folder, monkeypatch):
    folder = make_open_folder(session_folder)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def backtalk():
    """backtalk(ARG..., status=0) runs the command; backtalk.start(ARG...) does not wait."""
    command = Backtalk(BUILD / "backtalk")
    yield command
    command.stop_all()


@pytest.fixture(scope="session")
def open_build(session_folder):
    """A copy of the product for other users, since the checkout may be in a private home."""
    folder = make_open_folder(session_folder)
    shutil.copy(BUILD / "backtalk", folder)
    shutil.copytree(BUILD / "lib", folder / "lib")
    return folder


@pytest.fixture
def ordinary_backtalk(open_build, tmp_path):
    """Like `backtalk`, but never as root. The test's folder becomes that user's."""
    command = Backtalk(open_build / "backtalk", os.geteuid() or NOBODY)
    os.chown(tmp_path, command.uid, -1)
    yield command
    command.stop_all()


@pytest.fixture(params=["root", "ordinary"])
def each_backtalk(request):
    """Runs the test once as root and once as an ordinary user."""
    if request.param == "root" and os.geteuid() != 0:
        pytest.skip("the tests do not run as root")
    return request.getfixturevalue("backtalk" if request.param == "root" else "ordinary_backtalk")


@pytest.fixture(scope="session")
def build_target(session_folder):
    """build_target(NAME or Path, FLAG..., compiler="clang", asan=False, plain=False)"""
    return Compiler(session_folder)


@pytest.fixture
def real_server(tmp_path):
    """real_server(NAME) is one of bench/servers/catalog.py, configured and ready to start.

        backtalk("fuzz", server.options, "-i", server.seeds, "--execs", 1000, "--", server)

    It is built with `backtalk cc`, unless it has no recipe or `stock` is set. Each new compiler or
    `asan` costs a whole build. `uid` is who will start it.
    """

    def prepare(name, stock=False, compiler="clang", asan=False, uid=None):
        server, folder = SERVERS[name], make_open_folder(tmp_path)
        if stock or not server.recipe:
            unpack(server)
            copy = shutil.copytree(DEFAULT_FOLDER / "stock" / name, folder / "stock", symlinks=True)
            program = copy / server.program
        else:
            program = Path(shutil.copy(build(server, Variant(compiler, asan)), folder))
        return server.configure(program, folder / "config", uid)

    return prepare
