"""TLS as a description, against OpenSSL and servers that use it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bench.servers import Server
from bench.servers.build import unpack
from support import read_json


@pytest.fixture
def openssl(real_server):
    return real_server("openssl")


def check(backtalk, *args):
    """The class of the last reply to each message that was understood."""
    return dict(re.findall(r"^ok +(\w+) +(.*)", backtalk("check", args).stdout, re.M))


def test_tls12_shakes_hands_resumes_and_renegotiates(backtalk, openssl):
    got = check(backtalk, "-p", "tls12", "--", openssl, "-client_renegotiation")
    for name in ("Finished", "RsaFinished", "CbcFinished", "RenegotiatedFinished",
                 "ResumptionHello", "ResumptionByIdHello", "ResumingRenegotiationHello"):
        assert got[name] == "Finished"
    assert got["ApplicationData"] == got["LongData"] == "data"
    assert got["LateHello"] == got["RsaLateHello"] == "ServerHelloDone"
    assert "RenegotiatedFinished" not in check(backtalk, "-p", "tls12", "--", openssl)


def test_tls13_shakes_hands_retries_resumes_and_updates_keys(backtalk, openssl):
    got = check(backtalk, "-p", "tls13", "--", openssl)
    for name in ("Finished", "RichFinished", "RetriedFinished", "ResumedFinished", "EarlyFinished"):
        assert got[name] == "NewSessionTicket"
    assert got["ApplicationData"] == got["PaddedData"] == "data" and "KeyUpdate" in got


def test_both_versions_together_reach_what_a_server_has_to_allow_first(backtalk, openssl):
    allowed = ["-groups", "X25519:P-256:ffdhe2048", "-cipher", "ALL:@SECLEVEL=0",
               "-sigalgs", "RSA-PSS+SHA256:RSA+SHA1"]
    got = check(backtalk, "-p", "tls", "--", openssl, allowed)
    assert got["FieldFinished_13"] == "NewSessionTicket"
    assert got["OldFinished_12"] == "Finished"


@pytest.mark.parametrize("protocol, setting, options", [
    ("tls12", "suites=009d", []),
    ("tls12", "suites=cca8", ["-groups", "P-256"]),
    ("tls12", "suites=c028", ["-groups", "P-384"]),
    ("tls12", "certificate=1", ["-verify", 1]),
    ("tls13", "suites=1302", ["-groups", "P-256"]),
    ("tls13", "suites=1303", ["-max_send_frag", 512]),
    ("tls13", "certificate=1", ["-verify", 1]),
])
def test_carried_data_arrives_under_other_settings(backtalk, openssl, protocol, setting, options):
    Path("line").write_text('s_initialize("LINE", expect="desserts")\ns_string("stressed\\n")\n')
    got = check(backtalk, "-p", protocol, "-p", "line", "--set", setting, "--", openssl, options)
    assert got["LINE"] == '"desserts\\n"'


@pytest.mark.parametrize("protocol, finished", [
    ("tls12", "Finished"), ("tls13", "NewSessionTicket"),
])
def test_a_server_that_demands_a_certificate_takes_ours(backtalk, openssl, protocol, finished):
    server = ["--", openssl, "-Verify", 1]
    got = check(backtalk, "-p", protocol, "--set=certificate=2", server)
    assert got["Finished"] == finished and got["ApplicationData"] == "data"
    without = backtalk("check", "-p", protocol, "--set=certificate=1", server, status=3)
    assert "FAILED  NoCertificate was refused" in without.stdout


def test_gnutls_answers_a_heartbeat(backtalk, openssl):
    program = unpack(Server("gnutls-bin", "", ("gnutls-bin",), "usr/bin/gnutls-serv", ""))
    version = subprocess.check_output([program, "--version"], text=True).split()[1]
    if not version.startswith("3.7."):
        pytest.skip("GnuTLS is built without heartbeats since 3.8")
    got = check(backtalk, "-p", "tls12", "--port=4433", "--", shutil.copy(program, Path.cwd()),
                "--port=4433 --echo --heartbeat --disable-client-cert --noticket --nodb".split(),
                f"--x509certfile={openssl.folder}/cert.pem",
                f"--x509keyfile={openssl.folder}/key.pem")
    assert got["Heartbeat"] == "heartbeat"


@pytest.fixture
def https(real_server, openssl):
    server = real_server("nginx")
    config = server.folder / "nginx.conf"
    config.write_text(config.read_text().replace(":8080;", f""":8080 ssl;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_early_data on;
        ssl_certificate {openssl.folder}/cert.pem;
        ssl_certificate_key {openssl.folder}/key.pem;"""))
    return server


def test_early_data_is_answered_before_the_handshake_ends(backtalk, https):
    assert check(backtalk, "-p", "tls13", https.options, "--", https)["EarlyData"] == "data"


@pytest.mark.parametrize("protocol", ["tls12", "tls13"])
def test_http_inside_tls_reaches_nginx(backtalk, https, protocol):
    server = https
    both = ["-p", protocol, "-p", "http", server.options]
    assert check(backtalk, both, "--", server)["GET"] == "200"
    backtalk("fuzz", both, "--execs", 500, "--random-seed", 1, "--", server)
    corpus = "".join(path.read_text() for path in Path("backtalk-out/corpus").iterdir())
    assert "HTTP/1.1 400 Bad Request" in corpus


def test_smtp_goes_on_inside_tls_after_starttls(backtalk, real_server):
    server = real_server("exim")
    config = server.folder / "exim.conf"
    config.write_text(config.read_text().replace("tls_advertise_hosts =", ""))
    both = ["-p", "smtp", "-p", "tls13", "--set=domain=example.test", server.options, "--", server]
    assert "# after EHLO, STARTTLS, ClientHello, Finished, EHLO\n> MAIL" in backtalk(
        "check", "--render", both[:4]).stdout
    assert check(backtalk, both)["RCPT"] == "250"


def test_a_bug_in_a_renegotiated_hello_is_found_and_replays(backtalk, build_target):
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
                   " -subj /CN=a -keyout key.pem -out cert.pem".split(), check=True)
    server = [build_target("renegotiation", "-lssl", "-lcrypto"), "cert.pem", "key.pem"]
    backtalk("fuzz", "-p", "tls12", "--execs", 100000, "--random-seed", 1, "--stop-on-finding",
             "--", server, status=1)
    [finding] = Path("backtalk-out/findings").glob("SIGSEGV-*")
    assert "choose_algorithm" in str(read_json(finding / "finding.json")["stack"])
    assert read_json(finding / "finding.json")["confirmed_by"] == "sockets"
    played = backtalk("replay", "--executor", "socket", finding / "case.talk", status=1)
    assert "reproduced" in played.stdout
