"""--vary-config, --vary-args and --config-hints."""

import shutil
from pathlib import Path

import pytest

from support import FOUND_OR_NOT, read_json

OWN = "# What the maintainer wrote.\nserver_name = test\n"
RESTORE_NEEDS = [
    'config "tunable.conf" "allow_restore = enabled"',
    'config "tunable.conf" "archive_format = packed"',
]
VARY = ("--vary-config", "tunable.conf")


@pytest.fixture
def server(build_target):
    Path("tunable.conf").write_text(OWN)
    Path("seed.talk").write_text('> "LIST things\\n"\n')
    return [build_target("tunable"), "-c", "tunable.conf"]


def fuzz(backtalk, server, *options, execs=20000, status=FOUND_OR_NOT):
    common = ["--no-guess", "-i", "seed.talk", "--random-seed", 1, "--execs", execs]
    return backtalk("fuzz", common, options, "--", server, status=status)


def findings(run="backtalk-out"):
    return sorted(Path(run).glob("findings/*"))


def test_a_bug_behind_two_settings_is_found_and_keeps_only_those(backtalk, server):
    fuzz(backtalk, server, *VARY, "--stop-on-finding", execs=200000, status=1)

    (finding,) = findings()  # a width of 0 crashes too, and the shell runs what clients send
    facts = read_json(finding / "finding.json")
    assert facts["stack"][0]["function"] == "restore"
    assert sorted(line.removesuffix(" first") for line in facts["settings"]) == RESTORE_NEEDS
    assert facts["confirmed_by"] == "sockets" and facts["messages"] == 1
    report = (finding / "report.txt").read_text()
    assert report.index("allow_restore") < report.index("To reproduce it")
    assert Path("tunable.conf").read_text() == OWN
    best = Path("backtalk-out/configurations/1/tunable.conf").read_text()
    assert OWN in best and len(best) > len(OWN)

    assert "reproduced" in backtalk("replay", finding, status=1).stdout
    shutil.copytree(finding, "copy")
    refused = backtalk("replay", "copy", "--", server, status=3).stdout
    assert all(line in refused for line in RESTORE_NEEDS) and "--vary-config" in refused
    backtalk("replay", "copy", "--vary-args", "--", server, status=3)
    backtalk("replay", "copy", *VARY, "--", server, status=1)
    assert "still reproduces" in backtalk("fuzz", "--execs", 1, status=1).stderr


def test_a_bug_behind_an_option_is_found_and_keeps_only_that(backtalk, server):
    fuzz(backtalk, server, "--vary-args", "--stop-on-finding", execs=200000, status=1)
    (finding,) = findings()
    facts = read_json(finding / "finding.json")
    assert facts["stack"][0]["function"] == "look_up_legacy_name"
    (setting,) = facts["settings"]
    assert setting.removesuffix(" first") == 'arguments "--legacy-names"'


def test_a_finding_says_when_it_needs_no_setting(backtalk, server):
    Path("seed.talk").write_text('config "tunable.conf" "chatty_replies = enabled"\n> "WHOIS"\n')
    fuzz(backtalk, [*server, "--legacy-names"], *VARY, execs=1, status=1)
    (finding,) = findings()
    assert read_json(finding / "finding.json")["settings"] == []
    assert "It needs no setting" in (finding / "report.txt").read_text()


@pytest.mark.parametrize("executor", ["auto", "socket"])
def test_settings_are_narrowed_though_some_alone_keep_the_server_busy(backtalk, server, executor):
    lines = [
        RESTORE_NEEDS[0],
        'config "tunable.conf" "on_start = touch ready"',
        'config "tunable.conf" "on_start = until test -e ready; do :; done"',
        RESTORE_NEEDS[1],
        '> "RESTORE"',
    ]
    Path("seed.talk").write_text("\n".join(lines) + "\n")
    fuzz(backtalk, server, *VARY, "--executor", executor, execs=1, status=1)
    (finding,) = findings()
    assert read_json(finding / "finding.json")["settings"] == RESTORE_NEEDS


def test_a_setting_is_not_needed_for_making_the_start_quicker(backtalk, server):
    Path("tunable.conf").write_text("on_start = i=0; until [ $i = 800000 ]; do i=$((i+1)); done\n")
    Path("case.talk").write_text('config "tunable.conf" "" replacing "on_start"\n> "WHOIS"\n')
    backtalk("minimize", "case.talk", "-o", "small.talk", *VARY, "--", *server, "--legacy-names")
    small = Path("small.talk").read_text()
    assert "WHOIS" in small and "config" not in small


def test_a_strangers_conversation_applies_no_setting(backtalk, server):
    # The server answers differently once the program has run, so it would show in the sandbox too.
    Path("evil.talk").write_text(
        'config "tunable.conf" "on_start = echo chatty_replies = enabled >second.conf"\n> "x"\n'
    )
    Path("second.conf").write_text("")
    command = ["--", *server, "-c", "second.conf"]
    assert "thank you" in backtalk("replay", "evil.talk", *VARY, command).stdout

    refused = backtalk("replay", "evil.talk", command, status=3).stdout
    assert "on_start" in refused and "thank you" not in refused
    backtalk("replay", "evil.talk", "--vary-config", "second.conf", command, status=3)
    for name in ("minimize", "coverage"):
        assert "on_start" in backtalk(name, "evil.talk", command, status=3).stderr
    unboxed = backtalk("replay", "evil.talk", *VARY, "--no-sandbox", command, status=2)
    assert "only in the sandbox" in unboxed.stderr

    backtalk("fuzz", "--no-guess", "-i", "evil.talk", "--execs", 100, command)
    corpus = "".join(path.read_text() for path in Path("backtalk-out/corpus").iterdir())
    assert "ok" in corpus and "thank you" not in corpus and "on_start" not in corpus
    assert Path("second.conf").read_text() == ""


def test_a_strangers_run_does_not_allow_its_own_settings(backtalk, server):
    Path("seed.talk").write_text('arguments "--legacy-names"\n> "WHOIS"\n')
    fuzz(backtalk, server, "--vary-args", "--stop-on-finding", status=1)
    shutil.copytree("backtalk-out", "theirs")
    assert "--vary-args" in backtalk("replay", "theirs/findings", "--", server, status=3).stdout


def test_no_variant_touches_the_real_files(each_backtalk, server, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("kept\n")
    precious.chmod(0o666)
    Path("hints").write_text(f"#audit_file = {precious}\n#on_start = rm {precious}\n")
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}

    fuzz(each_backtalk, server, *VARY, "--config-hints", "hints", execs=12000)
    corpus = "".join(path.read_text() for path in Path("backtalk-out/corpus").iterdir())
    assert "audit_file" in corpus  # so the server did write
    Path("write.talk").write_text(f'config "tunable.conf" "audit_file = {precious}"\n> "x"\n')
    each_backtalk("replay", "write.talk", *VARY, "--", server)

    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in before}
    new = {path.name for path in tmp_path.iterdir() if path not in before}
    assert new == {"backtalk-out", "write.talk"} and not Path("/stand-in").exists()


@pytest.mark.parametrize("mode", [0o644, 0o600])
def test_only_a_file_that_all_may_read_is_copied_into_the_run(backtalk, server, mode):
    Path("tunable.conf").write_text("server_name = hunter2\n")
    Path("tunable.conf").chmod(mode)
    Path("seed.talk").write_text('config "tunable.conf" "audit_file = x"\n> "x"\n')
    fuzz(backtalk, server, *VARY, execs=1)
    files = [path for path in Path("backtalk-out").rglob("*") if path.is_file()]
    assert any(path.name == "settings.talk" for path in files)
    assert any(b"hunter2" in path.read_bytes() for path in files) == (mode == 0o644)


def test_a_listener_that_a_setting_opens_is_fuzzed_with_its_description(backtalk, real_server):
    server = real_server("dnsmasq", stock=True)
    Path("seed.talk").write_text('config "dnsmasq.conf" "enable-tftp"\n> "x"\n')
    options = [server.options, "-p", "dns", "-i", "seed.talk", "--random-seed", 1, "--execs", 30000]
    varied = ["--vary-config", server.folder / "dnsmasq.conf"]
    backtalk("fuzz", options, varied, "--", server, status=FOUND_OR_NOT)
    corpus = sorted(Path("backtalk-out/corpus").iterdir())
    described = [path for path in corpus if "open 6 udp:69" in path.read_text()]
    assert described
    assert '<6 "\\x00\\x05' in "".join(
        backtalk("replay", path, status=None).stdout for path in described[:5]
    )


def test_a_policy_oracle_does_not_blame_what_a_setting_allowed(backtalk, server):
    message, setting = '> "LIST ;env backtalk-marker"\n', "shell_commands = enabled"
    oracle = "--oracle=command-injection"
    Path("plain.talk").write_text(message)
    Path("own.conf").write_text(setting)
    blamed = backtalk("replay", "plain.talk", oracle, "--", server, "-c", "own.conf", status=1)
    assert "command-injection" in blamed.stdout
    Path("allowed.talk").write_text(f'config "tunable.conf" "{setting}"\n{message}')
    backtalk("replay", "allowed.talk", oracle, *VARY, "--", server)


def test_settings_pass_to_other_machines_jobs_and_starts(backtalk, server):
    # No guess would give this value.
    setting = 'config "tunable.conf" "audit_file = /stand-in/new/from-the-seed"'
    Path("first.talk").write_text(f'{setting}\n> "LIST things\\n"\n')
    Path("first/corpus").mkdir(parents=True)
    Path("first.talk").rename("first/corpus/000000.talk")
    fuzz(backtalk, server, *VARY, "-o", "first", "--sync", "shared", execs=1)
    alone = read_json("first/stats.json")
    assert alone["variants"] == 1 and alone["settings_tried"] == 0

    fuzz(backtalk, server, *VARY, "-o", "second", "--sync", "shared", execs=1)
    corpus = "".join(path.read_text() for path in Path("second/corpus").iterdir())
    assert setting in corpus
    backtalk("fuzz", "-o", "second", "-j", 2, "--execs", 4000, status=FOUND_OR_NOT)
    resumed = read_json("second/stats.json")
    assert resumed["variants"] >= 1 and resumed["blocks"] >= alone["blocks"]


def test_real_sockets_get_variants_too(backtalk, server):
    Path("seed.talk").write_text("\n".join([*RESTORE_NEEDS, '> "RESTORE"']))
    fuzz(backtalk, server, *VARY, "--executor", "socket", "--stop-on-finding", status=1)
    (finding,) = findings()
    assert sorted(read_json(finding / "finding.json")["settings"]) == RESTORE_NEEDS


def test_a_real_server_reaches_more_with_no_hints(backtalk, real_server):
    server = real_server("dnsmasq", stock=True)
    options = [server.options, "-p", "dns", "--set", "zone=example.test", "--random-seed", 1]
    backtalk("fuzz", options, "--execs", 30000, "-o", "plain", "--", server)
    varied = ["--vary-config", server.folder / "dnsmasq.conf"]
    backtalk("fuzz", options, varied, "--execs", 30000, "--", server, status=FOUND_OR_NOT)
    blocks = [read_json(f"{run}/stats.json")["blocks"] for run in ("plain", "backtalk-out")]
    assert blocks[1] > 1.1 * blocks[0]


@pytest.mark.parametrize(
    "options, words",
    [
        (["--vary-config", "missing.conf"], "missing.conf is not a file"),
        (["--vary-config", "/bin/true"], "binary"),
        ([*VARY, "--vary-config", "other/tunable.conf"], "two files named tunable.conf"),
        ([*VARY, "--no-sandbox"], "only in the sandbox"),
        (["--config-hints", "tunable.conf"], "needs --vary-config or --vary-args"),
        ([*VARY, "--config-hints", "/bin/true"], "holds no text"),
    ],
)
def test_bad_options_are_refused(backtalk, server, options, words):
    assert words in fuzz(backtalk, server, *options, status=2).stderr
