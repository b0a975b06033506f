"""Each server's security fixes: the patches that Debian ties to a CVE or an advisory.

Every fix that a network peer can reach in the server is a Bug, whether or not a fuzzer could see
it. The others are in LEFT_OUT, and stay applied. Nothing here says how to trigger a bug.
"""

from .package import Bug


def bug(name: str, kind: str, *patches: str, needs: str | None = None) -> Bug:
    """Without `patches`, the fix is the one patch that is named after the bug."""
    return Bug(name, kind, needs, patches or (f"*{name}*",))


READ, WRITE, FREED = "out-of-bounds read", "out-of-bounds write", "use after free"
NULL, ASSERTION, RECURSION = "null pointer", "failed assertion", "stack exhaustion"
LOOP, LEAK, EXHAUSTION = "endless loop", "memory leak", "resource exhaustion"
UNINITIALIZED, INJECTION, ACCESS = "uninitialised memory", "injection", "access control"
VALIDATION, RACE, TIMING = "missing validation", "signal race", "timing leak"

DNSMASQ = (
    bug("CVE-2026-2291", WRITE),
    bug("CVE-2026-4890", LOOP, needs="DNSSEC"),
    bug("CVE-2026-4891", READ, needs="DNSSEC"),
    bug("CVE-2026-4893", VALIDATION, needs="add-subnet"),
    bug("CVE-2026-5172", READ),
)

DNSMASQ_DHCP6 = (bug("CVE-2026-4892", WRITE, needs="a DHCP script"),)

MOSQUITTO = (
    # The rest of this patch stays applied. It mends nothing, and brings CVE-2024-8376 in.
    bug("CVE-2021-34434", ACCESS, "*34434*:src/plugin_public.c",
        needs="the dynamic security plugin"),
    bug("CVE-2021-41039", EXHAUSTION, "Fix-CONNECT-performance-*"),
    bug("CVE-2023-0809", EXHAUSTION),
    bug("CVE-2023-3592", LEAK),
    bug("CVE-2023-28366", LEAK, "CVE-2023-28366.patch", "CVE-2023-28366-regression*", "0018-*"),
    bug("CVE-2024-3935", FREED, "0016-*", needs="a bridge that remaps topics"),
    bug("CVE-2024-8376", FREED, "*8376-1of3*", "*8376-2of3*", "*8376-3of3*", "0015-*"),
)

PROFTPD = (
    bug("CVE-2023-48795", VALIDATION, "bcec15ef*", needs="SFTP"),
    bug("CVE-2023-51713", READ, "97bbe683*"),
    bug("CVE-2024-48651", ACCESS, "5031d498*", needs="accounts in SQL"),
    bug("CVE-2024-57392", NULL, "9b2b4a3e*"),
    bug("CVE-2026-42167", INJECTION, "2052_*", needs="logging to SQL"),
)

EXIM = (
    bug("CVE-2022-3559", FREED, "75_08-*", "75_09-*", "75_10-*", "75_11-*", needs="a regex ACL"),
    bug("CVE-2023-42114", READ, "75_74-Auths-*", needs="SPA authentication"),
    bug("CVE-2023-42115", WRITE, "75_71-*", needs="EXTERNAL authentication"),
    bug("CVE-2023-42116", WRITE, "75_73-*", needs="SPA authentication"),
    bug("CVE-2023-42117", WRITE, needs="the PROXY protocol"),
    bug("CVE-2023-42119", READ, "76-03-*", "76-12-*", "76-14-*", needs="dnsdb lookups"),
    bug("CVE-2023-51766", INJECTION),
    bug("CVE-2024-39929", VALIDATION, "78_01-*", "78_02-*", "78_03-*", needs="a MIME ACL"),
    bug("CVE-2026-40685", WRITE, "82_03-*", needs="JSON operators"),
    bug("CVE-2026-40686", READ, "82_04-*", needs="UTF-8 operators"),
    bug("CVE-2026-40687", WRITE, "82_05-*", "82_06-*", needs="SPA authentication"),
    bug("EXIM-Security-2026-05-01.1", FREED, "83_*", needs="TLS"),
    bug("EXIM-Security-2026-05-16.1", UNINITIALIZED, "84_*", needs="the PROXY protocol"),
)

NGINX = (
    bug("CVE-2024-7347", READ, "CVE-2024-7347-1*", "CVE-2024-7347-2*", needs="MP4 streaming"),
    bug("CVE-2025-23419", ACCESS, needs="TLS with client certificates"),
    bug("CVE-2025-53859", READ, needs="the mail proxy"),
    bug("CVE-2026-1642", INJECTION, needs="an upstream over TLS"),
    bug("CVE-2026-9256", WRITE, needs="rewrite rules"),
    bug("CVE-2026-27651", NULL, needs="the mail proxy"),
    bug("CVE-2026-27654", WRITE, needs="WebDAV under an alias"),
    bug("CVE-2026-28753", INJECTION, needs="the mail proxy"),
    bug("CVE-2026-28755", ACCESS, needs="a TLS stream with OCSP"),
    bug("CVE-2026-32647", WRITE, needs="MP4 streaming"),
    bug("CVE-2026-40701", FREED, needs="TLS with OCSP"),
    bug("CVE-2026-42055", WRITE, needs="a gRPC upstream"),
    bug("CVE-2026-42934", READ, needs="charset recoding"),
    bug("CVE-2026-42945", WRITE, needs="rewrite rules"),
    bug("CVE-2026-42946", READ, "*42946.1*", "*42946.2*", needs="an SCGI or uwsgi upstream"),
    bug("CVE-2026-48142", READ, needs="charset recoding"),
)

NGINX_HTTP2 = (bug("HTTP2bomb", EXHAUSTION),)

REDIS = (
    bug("CVE-2024-31227", ASSERTION, "0001-Apply-security-*:src/acl.c"),
    bug("CVE-2024-31228", RECURSION, "0001-Apply-security-*:src/util.c"),
    bug("CVE-2024-31449", WRITE, "0001-Apply-security-*:deps/lua/src/lua_bit.c"),
    bug("CVE-2024-46981", FREED),
    bug("CVE-2024-51741", ASSERTION),
    bug("CVE-2025-21605", EXHAUSTION, "0001-Limiting-output-*", needs="a password"),
    bug("CVE-2025-32023", WRITE),
    bug("CVE-2025-46817", WRITE),
    bug("CVE-2025-46818", ACCESS),
    bug("CVE-2025-46819", READ),
    bug("CVE-2025-48367", EXHAUSTION),
    bug("CVE-2025-49844", FREED),
    bug("CVE-2025-67733", INJECTION),
    bug("CVE-2026-21863", READ, needs="cluster mode"),
)

MEMCACHED = (
    bug("CVE-2023-46852", WRITE, needs="the proxy"),
    bug("CVE-2023-46853", WRITE, needs="the proxy"),
    bug("CVE-2026-47783", TIMING, needs="SASL"),  # its patch also mends CVE-2026-47784
)

LIBMODBUS = (bug("CVE-2022-0367", WRITE, "0001-modbus_reply-*"),)

TELNETD = (
    bug("CVE-2026-24061", INJECTION, "*/0001-Fix-injection-*", "*/0002-telnetd-*", needs="login"),
    bug("CVE-2026-28372", ACCESS, "*/0001-telnetd-don*", "*/0004-telnetd-*", needs="login"),
    bug("CVE-2026-32746", WRITE, "*/0005-telnetd-*"),
)

SSHD = (
    bug("CVE-2023-48795", VALIDATION),
    bug("CVE-2024-6387", RACE, "Disable-async-signal-unsafe-*"),
    bug("CVE-2025-32728", ACCESS, "fix-disable-forwarding*", needs="DisableForwarding"),
    bug("CVE-2026-35387", ACCESS, needs="a list of accepted algorithms"),
    bug("CVE-2026-35414", ACCESS, needs="certificates with principals"),
)

# The server, the fixes, and why they do not count.
LEFT_OUT = (
    ("mosquitto", "CVE-2024-10525", "In the client library"),
    ("exim", "CVE-2022-3620", "In DMARC, which neither Debian nor the benchmark compiles"),
    ("exim", "CVE-2025-30232", "Needs the command line"),
    ("exim", "CVE-2026-40684", "Only with musl"),
    ("nginx", "CVE-2026-27784", "Only on 32-bit machines"),
    ("redis", "CVE-2025-27151", "In redis-check-aof"),
    ("memcached", "CVE-2026-47784", "Counted with CVE-2026-47783: one change mends both"),
    ("libmodbus", "CVE-2024-10918", "Needs a program that gives the library a wrong length"),
    ("telnetd", "CVE-2023-40303", "In other programs, when a local limit makes setuid fail"),
    ("telnetd", "CVE-2026-32772", "In the client"),
    ("telnetd", "The debug file in /tmp", "Needs a local user"),
    ("sshd", "CVE-2023-28531, CVE-2023-38408, CVE-2023-51384", "In ssh-add and ssh-agent"),
    ("sshd", "CVE-2023-51385, CVE-2025-26465, CVE-2025-61984, CVE-2025-61985", "In the client"),
    ("sshd", "CVE-2026-35385, CVE-2026-35386, CVE-2026-35388", "In scp and the client"),
    ("sshd", "CVE-2026-3497", "Mended inside the patch that adds the faulty GSSAPI code"),
)
