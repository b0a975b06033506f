"""The bundled descriptions against Debian's servers."""

import base64
import re
from pathlib import Path

import pytest

from support import ROOT

LOGIN = dict(user="fuzzing", password="fuzzing")

# The description, the server, its variables, and replies that only right dependencies can get.
CASES = [
    ("dns", "dnsmasq", dict(zone="example.test"),
     dict(A="answer", EDNS="answer", TCP_QUERY="answer")),
    ("dns", "knot", {},
     dict(UPDATE="NOTAUTH", UPDATE_RARE="NOTAUTH", UPDATE_OTHER="NOTAUTH", UPDATE_OLD="NOTAUTH",
          SIGNED_UPDATE="empty", SIGNED_DELETE="empty", AXFR="answer", SIGNED_AXFR="answer",
          SIGNED_IXFR="answer", SIGNED_NOTIFY="empty")),
    ("mqtt", "mosquitto", {}, dict(PUBREC_V5="PUBREL", LOSE_SECOND="PUBLISH1", RESUME="PUBLISH1")),
    ("smtp", "exim", dict(LOGIN, domain="example.test"),
     dict(CRAM_RESPONSE="235", LOGIN_PASSWORD="235", BDAT_LAST="250", PIPELINE="354")),
    ("http", "nginx", {},
     dict(GET_IF_NONE_MATCH="304", GET_IF_RANGE="206", PUT_CHUNKED="201", DELETE_IF_MATCH="204")),
    ("http", "lighttpd", {},
     dict(POST_PARTS="200", UPGRADE_TO_HTTP2="101", OPTIONS_SERVER="200", GET_RANGES="206")),
    ("redis", "redis", {},
     dict(RESTORE="+OK", EVALSHA="*", EXEC="*", FUNCTION_RESTORE="+OK", PSYNC="+")),
    ("memcached", "memcached", {}, dict(cas="STORED", binary_cas="0000", ms_cas="HD")),
    ("coap", "coap", dict(tcp=1), dict(PUT_LAST_BLOCK="2.01", DELETE="2.02", TCP_PING="7.03")),
    ("sip", "kamailio", LOGIN, dict(CHALLENGE="401", REGISTER="200", INVITE="302")),
    ("rtsp", "gstreamer", dict(record_url="rtsp://127.0.0.1/record"),
     dict(PLAY="200", RECORD="200", PLAY_V2="200", TUNNELLED="200", PLAY_FREEFORM="200")),
]
# By these servers as they are set up here. test_bundled_options.py has others.
NOT_ON_OFFER = {
    "smtp": {"STARTTLS", "ATRN", "TURN", "VERB", "CLIENTID", "BURL", "XCLIENT", "XFORWARD"}
    | {"PROXY_TEXT", "PROXY_BINARY"}
    | {f"AUTH_{name}" for name in "XOAUTH2 OAUTHBEARER EXTERNAL SCRAM_SHA_256 NTLM DIGEST".split()},
    "redis": set("""HEXPIRE HSCAN_NAMES ZRANK_WITH_SCORE BITOP_DIFF SET_IF_EQUAL DELIFEQ XDELEX
        XACKDEL VADD CLIENT_SETINFO CLIENT_NO-TOUCH CLIENT_CAPA WAITAOF COMMANDLOG""".split()),
    "dns": {"ACCEPT_DS"},
    "rtsp": {"REGISTER", "DEREGISTER"},
    "mqtt": {"CONNECT_METHOD_V5"},
    "memcached": {"binary_sasl_list", "binary_sasl_auth"},
    "http": {"TRACE", "CONNECT", "PATCH"}
    | {"OPTIONS", "POST_FORM", "POST_JSON", "POST_PARTS", "POST_CHUNKED"}  # by nginx, for files
    | {"OPTIONS_SERVER"}
    | {"PROPFIND", "PROPPATCH", "LOCK"},
}


def settings(variables):
    return [f"--set={name}={value}" for name, value in variables.items()]


def check(backtalk, protocol, variables, server, *args):
    """The class of the reply to each message. None may fail."""
    out = backtalk("check", "-p", protocol, settings(variables), server.options, "--", server, args)
    assert set(re.findall(r"^skipped (\S+)", out.stdout, re.M)) <= NOT_ON_OFFER.get(protocol, set())
    return dict(re.findall(r"^ok +(\S+) +(.*)", out.stdout, re.M))


@pytest.mark.parametrize(
    "protocol, name, variables, replies", CASES, ids=[f"{case[0]}-{case[1]}" for case in CASES]
)
def test_every_message_is_understood(backtalk, real_server, protocol, name, variables, replies):
    classes = check(backtalk, protocol, variables, real_server(name, stock=True))
    assert {message: classes[message] for message in replies} == replies


def test_ftp_is_guessed_and_its_transfers_do_not_cost_the_fast_executor(backtalk, real_server):
    server = real_server("proftpd")
    run = backtalk("fuzz", settings(LOGIN), server.options, "--execs", 1, "--", server)
    assert "ftp, guessed from the greeting" in run.stderr
    assert "with the rewind executor" in run.stderr


def test_dns_is_guessed_from_the_port(backtalk, real_server):
    server = real_server("dnsmasq")
    run = backtalk("fuzz", server.options, "--execs", 1, "--", server)
    assert "dns, guessed from the port" in run.stderr


def test_an_upstream_answer_reaches_the_client_and_the_cache(backtalk, real_server):
    server = real_server("dnsmasq", stock=True)
    variables = dict(zone="example.test", upstream=1)
    classes = check(backtalk, "dns", variables, server, "--server=127.0.0.1#5354")
    assert {classes[name] for name in ["ANSWER_A", "AGAIN_A", "TCP_ANSWER"]} == {"answer"}
    assert classes["NO_NAME_PTR"] == "NXDOMAIN"


def test_a_validator_is_led_to_the_root_key(backtalk, real_server):
    server = real_server("dnsmasq", stock=True)
    anchors = Path(server.command[0]).parents[1] / "share/dnsmasq-base/trust-anchors.conf"
    out = backtalk("check", "-p", "dns", "--set=upstream=1", server.options, "--", server,
                   "--server=127.0.0.1#5354", "--dnssec", f"--conf-file={anchors}", status=None)
    classes = dict(re.findall(r"^ok +(\S+) +(.*)", out.stdout, re.M))
    assert classes["ACCEPT_DS"] == classes["ACCEPT_KEY"] == "query"
    assert classes["ROOT_KEY"] == "SERVFAIL"  # its signature is made up


def test_webdav_behind_a_digest_login(backtalk, real_server):
    server = real_server("lighttpd", stock=True)
    (server.folder / "users").write_text("fuzzing:fuzzing\n")
    with (server.folder / "lighttpd.conf").open("a") as config:
        config.write(f"""
            server.modules += ("mod_auth", "mod_authn_file", "mod_webdav")
            auth.backend = "plain"
            auth.backend.plain.userfile = "{server.folder}/users"
            auth.require = ("/" => ("method"=>"digest", "realm"=>"r", "require"=>"valid-user"))
            webdav.activate = "enable"
            webdav.sqlite-db-name = "{server.folder}/home/locks"
        """)
    classes = check(backtalk, "http", dict(LOGIN, login="digest", path="/pub/notes.txt"), server)
    wanted = dict(CHALLENGE="401", PROPFIND="207", REFRESH_LOCK="200", UNLOCK="204",
                  DELETE_LOCKED="204")
    assert {message: classes[message] for message in wanted} == wanted


def test_a_wrong_password_fails_the_digest_login(backtalk, real_server):
    server = real_server("kamailio", stock=True)
    wrong = settings(dict(LOGIN, password="wrong"))
    run = backtalk("check", "-p", "sip", wrong, server.options, "--", server, status=3)
    assert "FAILED  REGISTER was refused" in run.stdout


def test_a_password_is_sent_as_it_is(backtalk):
    password = "a|b `c` [d/e],f..."
    for protocol, sent in [
        ("redis", password),
        ("smtp", base64.b64encode(password.encode()).decode()),
        ("http", base64.b64encode(f"joe:{password}".encode()).decode()),
    ]:
        login = settings(dict(user="joe", password=password))
        rendered = backtalk("check", "-p", protocol, login, "--render").stdout
        assert f"{sent}\\r\\n" in rendered


def test_the_manual_lists_every_description_and_variable(backtalk):
    manual = (ROOT / "docs/protocols.md").read_text()
    for protocol in re.findall(r"^\S+", backtalk("protocols").stdout, re.M):
        row = re.search(rf"^\|[^|]*`{protocol}`.*", manual, re.M)
        assert row, protocol
        summary = backtalk("check", "-p", protocol).stdout
        for variable in re.findall(r"^# --set (\w+)=", summary, re.M):
            assert f"`{variable}" in row[0] or "tls.md" in row[0], (protocol, variable)
