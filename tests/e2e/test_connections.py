"""Real servers that use more than one connection, or more than one process to start."""

import re
from pathlib import Path

import pytest

LOGIN = r"""
> "USER fuzzing\r\n"
> "PASS fuzzing\r\n"
> "TYPE I\r\n"
"""
QUERY = r"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x03far\x04test\x00\x00\x01\x00\x01"


@pytest.fixture(params=["rewind", "fork", "socket"])
def play(request, backtalk):
    def run(text, *args):
        Path("case.talk").write_text(text)
        return backtalk("replay", "--executor", request.param, "case.talk", args).stdout

    return run


def transfer(mode, command, sent=""):
    """The recorded port of a passive transfer is stale on purpose."""
    data = f'>2 "{sent}"\nclose 2\n' if sent else "close 2\n"
    if mode == "passive":
        return f'> "PASV\\r\\n"\nopen 2 tcp:1234\n> "{command}\\r\\n"\n{data}'
    return f'> "PORT 127,0,0,1,100,1\\r\\n"\n> "{command}\\r\\n"\naccept 2\n{data}'


@pytest.mark.parametrize("mode", ["passive", "active"])
def test_ftp_transfers_complete(play, real_server, mode):
    server = real_server("proftpd")
    steps = [transfer(mode, "STOR new", "payload"), transfer(mode, "RETR new")]
    played = play(LOGIN + "".join(steps) + transfer(mode, "LIST"), server.options, "--", server)
    assert played.count("226 Transfer complete") == 3
    assert '<2 "payload"' in played
    assert " new\\r\\n" in played.split("LIST")[1]


def test_a_forwarder_asks_the_conversation(play, real_server):
    server = real_server("dnsmasq")
    forwarding = [server.options, "--", server, "--server=127.0.0.2#5400"]
    assert "far" in play(f'> "{QUERY}"\naccept 2\n', forwarding).split('<2 "')[1]


@pytest.mark.parametrize("play", ["rewind", "fork"], indirect=True)  # where its query ids repeat
def test_a_forwarder_gets_its_answer_from_the_conversation(play, real_server):
    server = real_server("dnsmasq")
    forwarding = [server.options, "--", server, "--server=127.0.0.1#5400"]
    asked = play(f'> "{QUERY}"\naccept 2\n', forwarding).split('<2 "')[1].split('"\n')[0]
    answer = asked.replace(r"\x01\x00\x00\x01\x00\x00", r"\x81\x80\x00\x01\x00\x01", 1)
    answer += r"\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x10\x00\x04ADDR"
    played = play(f'> "{QUERY}"\naccept 2\n>2 "{answer}"\n', forwarding)
    assert any(line.startswith('< "') and "ADDR" in line for line in played.splitlines())


def test_a_publisher_reaches_a_subscriber(play, real_server):
    server = real_server("mosquitto")
    connect = r"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01"
    text = rf"""
> "{connect}s"
> "\x82\x06\x00\x01\x00\x01t\x00"
open 2
>2 "{connect}p"
>2 "\x30\x07\x00\x01tnews"
"""
    assert r'< "0\x07\x00\x01tnews"' in play(text, server.options, "--", server)


def test_a_wrapper_script_and_a_daemon_are_followed(play, real_server):
    wrapper = Path("start")
    wrapper.write_text('#!/bin/sh -e\ndate | grep -q 20\nsleep 600\nenv -i "$@"\n')
    wrapper.chmod(0o755)
    server = real_server("dnsmasq")
    daemonising = [word for word in server if word != "-k"]
    assert len(daemonising) < len(list(server))
    played = play(f'> "{QUERY}"\n', server.options, "--", "./start", daemonising)
    assert r'< "\x124\x81' in played


def corpus_after(backtalk, seed, execs, *command):
    Path("seed.talk").write_text(seed)
    options = ["--no-guess", "-i", "seed.talk", "--execs", execs, "--random-seed", 1]
    assert "nothing answers" not in backtalk("fuzz", options, command).stderr
    return [path.read_text() for path in Path("backtalk-out/corpus").glob("*.talk")]


def test_the_fuzzer_plays_an_upstream_that_no_seed_has(backtalk, real_server):
    server = real_server("dnsmasq")
    forwarding = [server.options, "--", server, "--server=127.0.0.1#5400"]
    corpus = corpus_after(backtalk, f'> "{QUERY}"\n', 20000, forwarding)
    assert any(re.search(r'^accept 2\n<2 .*\n>2 .*\n< "', talk, re.M) for talk in corpus)


def test_the_fuzzer_connects_to_a_port_that_no_seed_has(backtalk, real_server):
    server = real_server("proftpd")
    seed = r'> "USER fuzzing\r\nPASS fuzzing\r\nPASV\r\n"' + "\n" + r'> "STOR new\r\n"'
    command = ["--strategies", "sequence", server.options, "--", server]
    upload = re.compile(r"^open 2 tcp\n.*^>2 .*226 Transfer", re.M | re.S)
    assert any(map(upload.search, corpus_after(backtalk, seed, 6000, command)))
