"""Memory and time that a client can use up, which default options find."""

import pytest

from findings_support import findings, top_function, verdict, write
from support import TARGETS

DESCRIBED = ["-p", TARGETS / "hoarder.description"]
FUZZ = ["fuzz", "-o", "out", "--execs", 30000, "--random-seed", 1, DESCRIBED]
LOGIN = r'> LOGIN "L\x00\x00\x00\x06sesame"'
BUILDS = pytest.mark.parametrize("asan", [False, True], ids=["plain", "asan"])


@pytest.fixture
def hoarder(build_target):
    return lambda *flags, asan=False: ["--", build_target("hoarder", *flags, asan=asan)]


def replay(backtalk, steps, *args, status=0):
    case = write("case.talk", "# backtalk conversation 2", *steps)
    return backtalk("replay", DESCRIBED, case, args, status=status)


def test_each_planted_bug_is_found_and_passes_once_mended(backtalk, hoarder):
    # With --time, minimising gets only a share of the run.
    backtalk(FUZZ, "--time", "5m", "--timeout", "200ms", hoarder(), status=1)
    found = sorted(findings().items(), key=lambda item: item[1]["summary"])
    (hang_folder, hang), (_, login), (_, refused), (_, backlog) = found

    assert (hang["kind"], top_function(hang)) == ("hang", "count_alike")
    assert (hang_folder / "original.talk").stat().st_size > 1000000  # far above any ladder
    for each in login, refused:
        assert (each["kind"], top_function(each)) == ("memory-before-login", "begin_body")
    assert ["needs a login" in each["summary"] for each in (login, refused)].count(True) == 1
    assert backlog["kind"] == "reply-backlog"
    for folder, _ in found:
        assert verdict(backtalk("replay", folder, hoarder(), status=1)) == "reproduced"
        assert verdict(backtalk("replay", folder, hoarder("-DMENDED"))) == "passed"


def test_the_mended_twin_is_left_alone(backtalk, hoarder):
    backtalk(FUZZ, hoarder("-DMENDED"))
    assert not findings()


@BUILDS
def test_memory_counts_only_if_each_stranger_gets_it(backtalk, hoarder, asan):
    server, announcement = hoarder(asan=asan), r'> "T\x08\x00\x00\x00"'
    assert "128 MB for each client" in replay(backtalk, [announcement], server, status=1).stdout
    assert verdict(replay(backtalk, [LOGIN, announcement], server)) == "passed"
    # The first try at a login makes one large table for all.
    assert verdict(replay(backtalk, [r'> LOGIN "L\x00\x00\x00\x01x"'], server)) == "passed"
    # Each client's block takes the place of the last one's.
    assert verdict(replay(backtalk, [r'> "S\x00\x00\x00\x00"'], server)) == "passed"


def test_silence_after_an_announcement_is_no_login(backtalk, hoarder):
    """Without `expect`, a login's success cannot be told by its reply."""
    text = DESCRIBED[1].read_text().replace(', expect="230"', "")
    case = write("case.talk", "# backtalk conversation 2", r'> "T\x08\x00\x00\x00"')
    played = backtalk("replay", "-p", write("vague.description", text), case, hoarder(), status=1)
    assert "memory-before-login" in played.stdout


@BUILDS
def test_only_an_unlimited_queue_of_unread_replies_is_a_backlog(backtalk, hoarder, asan):
    ping, note = ([LOGIN, "fault stall after 0", rf'> "{each}\x00\x00\x00\x00"'] for each in "PN")
    server, mended = hoarder(asan=asan), hoarder("-DMENDED", asan=asan)
    assert "reply-backlog" in replay(backtalk, ping, server, status=1).stdout
    assert verdict(replay(backtalk, ping, "--set", "queued=1", server)) == "passed"
    assert verdict(replay(backtalk, ping, mended)) == "passed"
    assert verdict(replay(backtalk, note, mended)) == "passed"  # notes are stored by design


def test_a_false_suspicion_does_not_hide_the_next_true_one(backtalk, hoarder):
    seeds = [["-i", write(f"{each}.talk", "# backtalk conversation 2", LOGIN, "fault stall after 0",
                          *[rf'> "{each}\x00\x00\x00\x00"'] * 2)] for each in "NP"]
    backtalk("fuzz", "-o", "out", "--execs", 1, "--time", "5m", "--no-oracle", "memory-leak",
             DESCRIBED, seeds, hoarder(), status=1)
    assert [finding["kind"] for finding in findings().values()] == ["reply-backlog"]


def test_a_backlog_does_not_pass_where_the_heap_cannot_be_measured(backtalk, hoarder):
    ping = ["expect reply-backlog-000000000000", LOGIN, r'< "230 welcome\n"',
            "fault stall after 0", r'> "P\x00\x00\x00\x00"']
    assert verdict(replay(backtalk, ping, hoarder("-DMENDED"))) == "passed"
    played = replay(backtalk, ping, hoarder("-DMENDED", "-fsanitize=memory"), status=3)
    assert "heap cannot be measured" in played.stdout
