"""Usage: run_boofuzz.py DESCRIPTION GREETS PORT SECONDS SERVER...

Runs under the Python that has boofuzz, inside the jail. GREETS is empty unless the server speaks
first. Once the server is up, it makes the file `started`.
"""

import importlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

boofuzz: Any = importlib.import_module("boofuzz")


def without_type(primitive: Callable[..., Any]) -> Callable[..., Any]:
    """`type` is SPFuzz's addition to the language."""
    return lambda *args, type=None, **options: primitive(*args, **options)


def keep_running(command: list[str], port: int, server: Any) -> Any:
    """A server that exits with 0 has gone into the background."""
    if server is None or server.poll():
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not server.poll():
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.01)
    return server


def requests(session: Any) -> list[Any]:
    return [node for node in session.nodes.values() if node is not session.root]


def main() -> None:
    description, greets, port, seconds, *command = sys.argv[1:]
    connection = boofuzz.TCPSocketConnection("127.0.0.1", int(port), recv_timeout=0.05)
    really_open = connection.open
    server = keep_running(command, int(port), None)
    Path("started").touch()
    start = time.monotonic()

    def open_anew() -> None:
        nonlocal server
        server = keep_running(command, int(port), server)
        really_open()
        if greets:  # or each reply would be taken for that to the next message
            connection.recv(4096)

    connection.open = open_anew
    # At its best: no pauses, no web interface and no log on the terminal.
    session = boofuzz.Session(
        target=boofuzz.Target(connection=connection),
        sleep_time=0,
        restart_sleep_time=0,
        web_port=None,
        keep_web_open=False,
        fuzz_loggers=[],
        fuzz_db_keep_only_n_pass_cases=1,
    )
    names = {name: getattr(boofuzz, name) for name in dir(boofuzz) if name.startswith("s_")}
    names |= {name: without_type(names[name]) for name in ("s_string", "s_byte", "s_word")}
    exec(Path(description).read_text(), names | {"session": session})

    # It would spend a short run on the first field of the first message, so each gets its share.
    fields = sum(field.fuzzable for request in requests(session) for field in request.walk())

    def move_on(*_: object) -> None:
        if time.monotonic() - start >= float(seconds):
            os._exit(0)
        session._skip_current_element_after_current_test_case = True

    signal.signal(signal.SIGALRM, move_on)
    signal.setitimer(signal.ITIMER_REAL, float(seconds) / fields, float(seconds) / fields)
    session.fuzz()


if __name__ == "__main__":
    main()
