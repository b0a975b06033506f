"""The messages of bundled descriptions that take another server, or another configuration."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from bench.depth.targets import FTPD
from bench.servers import Server
from bench.servers.build import unpack
from bench.servers.catalog import OWN_ACCOUNTS

LOGIN = ["--set=user=fuzzing", "--set=password=fuzzing"]


def unpacked(*packages):
    """Debian's packages, in the test's folder, where any user can reach them."""
    root = unpack(Server(packages[0], "", packages, ".", ""))
    return Path(shutil.copytree(root, packages[0], symlinks=True)).resolve()


def classes_in(out):
    """The class of the reply to each message that was understood."""
    return dict(re.findall(r"^ok +(\S+) +(.*)", out, re.M))


def refusals(out):
    """The code of the reply to each message that is not on offer."""
    return dict(re.findall(r'^skipped (\S+) (?:is not on offer: "(\d{3}))?', out, re.M))


def check(backtalk, *args, status=0):
    return classes_in(backtalk("check", args, status=status).stdout)


def assert_replies(classes, **wanted):
    assert {message: classes.get(message) for message in wanted} == wanted


def add_to(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def certificate():
    """With its key."""
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
                   " -subj /CN=a -keyout both.pem -out both.pem".split(), check=True)
    Path("both.pem").chmod(0o600)
    return Path("both.pem").resolve()


def proftpd_with(real_server, *modules):
    server = real_server("proftpd", stock=True)
    folder = Path(server.command[0]).parents[1] / "lib/proftpd"
    if "tls" in modules:
        shutil.copy(unpacked("proftpd-mod-crypto") / "usr/lib/proftpd/mod_tls.so", folder)
    loads = "".join(f"LoadModule mod_{module}.c\n" for module in modules)
    add_to(server.folder / "proftpd.conf", f"ModulePath {folder}\n{loads}")
    return server


def test_ftp_extensions(backtalk, real_server):
    server = proftpd_with(real_server, "copy", "digest", "site_misc")
    add_to(server.folder / "proftpd.conf", "AllowStoreRestart on\n")
    out = backtalk("check", "-p", "ftp", LOGIN, server.options, "--", server).stdout
    below = "AUTH PBSZ CCC SSCN REIN ACCT PRET SITE_TIME SITE_IDLE SITE_UMASK SITE_ASK LPRT LPSV"
    below += " AUTH_GSSAPI ADAT"
    only_recognised = "MIC CONF ENC SMNT"
    assert set(refusals(out)) == {*below.split(), *only_recognised.split()}


def test_ftp_inside_tls(backtalk, real_server, certificate):
    server = proftpd_with(real_server, "tls")
    add_to(server.folder / "proftpd.conf", f"TLSEngine on\nTLSECCertificateFile {certificate}\n")
    classes = check(backtalk, "-p", "ftp", "-p", "tls13", LOGIN, server.options, "--", server)
    assert_replies(classes, AUTH="234", PBSZ="200", PROT="200", SSCN="200",
                   CCC="warning close_notify")  # it ends TLS, as it was asked to


def test_ftp_starts_again(backtalk):
    library = unpacked("python3-pyftpdlib") / "usr/lib/python3/dist-packages"
    classes = check(backtalk, "-p", "ftp", LOGIN, f"--env=PYTHONPATH={library}", "--",
                    "/usr/bin/python3 -m pyftpdlib -w -i 127.0.0.1 -u fuzzing -P fuzzing".split())
    assert_replies(classes, REIN="230")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start pure-ftpd")
def test_ftp_accounts(backtalk, real_server):
    server = real_server("pure-ftpd")
    # As a guest, because it sleeps after each password.
    Path("passwd").write_text(f"ftp:x:65534:65534::{server.folder}/home:/bin/sh\n")
    Path("group").write_text("ftp:x:65534:\n")
    env = [f"--env={name}={value.replace('$dir', os.getcwd())}" for name, value in OWN_ACCOUNTS]
    classes = check(backtalk, "-p", "ftp", env, server.options, "--", server, "-M")
    assert_replies(classes, ACCT="202", PRET="200", SITE_TIME="211")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start GNU's ftpd")
def test_ftp_from_bsd(backtalk):
    program = unpacked(*FTPD.packages) / FTPD.program
    server = FTPD.configure(program, Path("config"))
    out = backtalk("check", "-p", "ftp", LOGIN, server.options, "--", server).stdout
    assert_replies(classes_in(out), SITE_UMASK="200", SITE_IDLE="200", SITE_ASK="200", LPRT="200",
                   LPSV="228")
    # It has these in its table without acting on them, and does not know HOST.
    assert_replies(refusals(out), HOST="500",
                   **dict.fromkeys(["SMNT", "ADAT", "MIC", "CONF", "ENC"], "502"))


def test_ftp_security_exchange(backtalk):
    root = unpacked("globus-gridftp-server-progs")
    subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -keyout key.pem"
                   " -out cert.pem".split(), check=True)
    here, lib = Path.cwd(), root / "usr/lib/x86_64-linux-gnu"
    env = dict(LD_LIBRARY_PATH=lib, LTDL_LIBRARY_PATH=lib, X509_CERT_DIR=here,
               X509_USER_CERT=here / "cert.pem", X509_USER_KEY=here / "key.pem")
    # It takes no other login.
    classes = check(backtalk, "-p", "ftp", [f"--env={name}={path}" for name, path in env.items()],
                    "--clock=now", "--", root / "usr/sbin/globus-gridftp-server",
                    "-no-fork -p 2121 -control-interface 127.0.0.1".split(), status=3)
    assert_replies(classes, AUTH_GSSAPI="334", ADAT_GSSAPI="335")


def test_smtp_starttls(backtalk, real_server):
    server = real_server("exim")
    config = server.folder / "exim.conf"
    config.write_text(config.read_text().replace("tls_advertise_hosts =", ""))
    classes = check(backtalk, "-p", "smtp", "--set=domain=example.test", server.options,
                    "--", server)
    assert_replies(classes, STARTTLS="220")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start Sendmail")
def test_smtp_turn_is_recognised(backtalk):
    root = unpacked("sendmail-bin")
    Path("sendmail.cf").write_text(textwrap.dedent(f"""
        V10
        Djlocalhost.test
        O QueueDirectory={Path.cwd()}
        O PidFile={Path.cwd()}/pid
        O DaemonPortOptions=Addr=127.0.0.1,Port=2525
        O DeliveryMode=queue
        O DontProbeInterfaces=true
        O Timeout.ident=0
        Mlocal, P=/bin/true, F=l, A=true
        Mprog, P=/bin/true, F=l, A=true
        S0
        R$*\t$#local $: $1
    """))
    out = backtalk("check", "-p", "smtp", f"--env=LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu",
                   "--", root / "usr/libexec/sendmail/sendmail", "-C", "sendmail.cf", "-bD").stdout
    assert_replies(refusals(out), TURN="502", ATRN="500")


def test_mqtt_enhanced_authentication(backtalk, real_server, build_target):
    server = real_server("mosquitto", stock=True)
    plugin = build_target("mqtt_method", "-shared", "-fPIC", plain=True)
    add_to(server.folder / "mosquitto.conf", f"plugin {plugin}\n")
    classes = check(backtalk, "-p", "mqtt", "--set=version=5", server.options, "--", server)
    assert_replies(classes, CONNECT_METHOD_V5="AUTH", AUTH_CONTINUE_V5="CONNACK",
                   AUTH_AGAIN_V5="AUTH")


def test_memcached_login(backtalk, real_server):
    server = real_server("memcached")
    plugins = unpacked("libsasl2-modules") / "usr/lib/x86_64-linux-gnu/sasl2"
    Path("memcached.conf").write_text("mech_list: plain\n")
    env = [f"--env=SASL_PATH={plugins}", f"--env=SASL_CONF_PATH={Path.cwd()}"]
    # With logins, the server takes no text commands.
    classes = check(backtalk, "-p", "memcached", env, server.options, "--", server, "-S", status=3)
    assert_replies(classes, binary_sasl_list="0000", binary_sasl_auth="0020")  # no such account


def test_http_trace_connect_and_patch(backtalk):
    root = unpacked("apache2-bin")
    modules = ["mpm_prefork", "authz_core", "actions", "alias", "cgi", "dir", "proxy",
               "proxy_connect"]
    Path("index.html").write_text("hello\n")
    Path("patch").write_text("#!/bin/sh\ncat >/dev/null\nprintf 'Status: 204\\n\\n'\n")
    Path("patch").chmod(0o755)
    Path("apache.conf").write_text("".join(
        f"LoadModule {name}_module {root}/usr/lib/apache2/modules/mod_{name}.so\n"
        for name in modules
    ) + f"""
        Listen 127.0.0.1:8080
        ServerName localhost
        User #65534
        Group #65534
        PidFile pid
        ErrorLog log
        DocumentRoot {Path.cwd()}
        ScriptAlias /patch {Path.cwd()}/patch
        Script PUT /patch
        Script PATCH /patch
        ProxyRequests On
        AllowCONNECT 8080
    """)
    classes = check(backtalk, "-p", "http", "--set=host=127.0.0.1",
                    f"--env=LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu",
                    "--", root / "usr/sbin/apache2", "-X", "-d", Path.cwd(), "-f", "apache.conf")
    assert_replies(classes, TRACE="200", CONNECT="403", PATCH="204")


def test_websocket(backtalk, real_server):
    server = real_server("lighttpd")
    add_to(server.folder / "lighttpd.conf", """
        server.modules += ("mod_wstunnel")
        wstunnel.server = ("" => (("host" => "127.0.0.1", "port" => 8080)))
    """)
    classes = check(backtalk, "-p", "http", server.options, "--", server)
    assert_replies(classes, WEBSOCKET="101", WEBSOCKET_PING='"\\x8a\\x05hello"')
    assert classes["WEBSOCKET_CLOSE"].startswith(("(closed)", '"\\x88'))


def test_sip_dialogs(backtalk, real_server):
    server = real_server("kamailio")
    config = server.folder / "kamailio.cfg"
    # The callee: it knows a dialog by the tag that it gave out, and a CANCEL by its transaction.
    config.write_text(config.read_text().replace('loadmodule "sl.so"', """
        modparam("pv", "shvset", "tag=s:none")
        loadmodule "tm.so"
        loadmodule "tmx.so"
        loadmodule "sl.so"
    """).replace('} else if (lookup("location")) {', """
        } else if (method == "ACK") {
            exit;
        } else if (method == "CANCEL") {
            if (t_lookup_cancel()) sl_send_reply("200", "OK");
            else sl_send_reply("481", "No Such Transaction");
        } else if ($tt != $null && $tt == $shv(tag)) {
            sl_send_reply("200", "OK");
        } else if ($tt != $null) {
            sl_send_reply("481", "No Such Dialog");
        } else if (t_newtran()) {
            $shv(tag) = $ltt(t);
            t_reply("200", "OK");
        } else if (lookup("location")) {
    """))
    classes = check(backtalk, "-p", "sip", server.options, "--", server)
    assert_replies(classes, **dict.fromkeys(
        "INVITE CANCEL PRACK BYE REINVITE UPDATE INFO REFER NOTIFY UNSUBSCRIBE".split(), "200"))


def test_rtsp_digest_login(backtalk, real_server):
    server = real_server("gstreamer")
    classes = check(backtalk, "-p", "rtsp", LOGIN, server.options, "--", server, "fuzzing")
    assert_replies(classes, CHALLENGE="401", DESCRIBE="200", PLAY="200")


def test_a_digest_login_gives_back_what_is_opaque(backtalk):
    server = r"""
import socket
listener = socket.create_server(("127.0.0.1", 8080))
while True:
    with listener.accept()[0] as client:
        while request := client.recv(65536):
            status = b"200 OK" if b'opaque="xyz"' in request else b"401 No"
            client.send(b'HTTP/1.1 %s\r\nWWW-Authenticate: Digest realm="r", nonce="n",'
                        b' opaque="xyz"\r\nContent-Length: 0\r\n\r\n' % status)
"""
    classes = check(backtalk, "-p", "http", LOGIN, "--set=login=digest",
                    "--", sys.executable, "-c", server)
    assert_replies(classes, CHALLENGE="401", GET="200")


def test_memcached_over_udp(backtalk, real_server):
    server = real_server("memcached")
    classes = check(backtalk, "-p", "memcached", "--set=udp=1", server.options, "--", server,
                    "-U", 11211)
    assert_replies(classes, udp_set="STORED")
