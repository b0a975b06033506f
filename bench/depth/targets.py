"""The servers on which depth is measured, and the builds that the judge and AFLNet need."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..servers import SERVERS, Server
from ..servers.build import Variant
from ..servers.catalog import OWN_ACCOUNTS
from ..servers.server import Recipe

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Target:
    server: Server  # with a recipe
    protocol: str  # the bundled description
    # AFLNet's options beyond its README's, with $AFLNET for its folder. None for a server that it
    # cannot run unpatched: ftpd goes into the background, and on exim it often gives up at once.
    aflnet: str | None
    variables: tuple[str, ...] = ()
    paper: Path | None = None  # the SPFuzz paper's messages, which boofuzz can read too
    role: str = ""  # tells apart two configurations of one server
    aflnet_args: tuple[str, ...] = ()  # for the server, so that it does not fork

    @property
    def name(self) -> str:
        return "-".join(filter(None, (self.server.name, self.role)))

    @property
    def described(self) -> list[str]:
        return ["-p", self.protocol, *(f"--set={variable}" for variable in self.variables)]


LOGIN = ("user=fuzzing", "password=fuzzing")
PAPER_FTP = HERE / "paper-ftp"
AFLNET_FTP = "-P FTP -x $AFLNET/tutorials/lightftp/ftp.dict"

DNSMASQ, ZONE = SERVERS["dnsmasq"], "zone=example.test"
FORWARDER = replace(DNSMASQ, args=DNSMASQ.args + " --server=127.0.0.1#5354")  # nothing listens

FTPD = Server(  # GNU's, which only root can start
    name="ftpd",
    port="tcp:21",
    packages=("inetutils-ftpd",),
    program="usr/sbin/ftpd",
    args="--daemon --ipv4 --pidfile=$dir/pid",
    env=OWN_ACCOUNTS,
    recipe=Recipe(
        package="inetutils",
        # With one date for all files, make does not run autoconf after Debian's patches.
        configure="find . -exec touch -r configure {} +; ./configure --disable-clients"
        " --disable-servers --enable-ftpd --without-pam --without-wrap"
        " --with-path-ftpchroot=ftpchroot",
        make="for part in lib libinetutils libls ftpd; do make -C $part; done",
        product="ftpd/ftpd",
    ),
)

EXIM_SETTINGS = (
    "BIN_DIRECTORY=/usr/sbin CONFIGURE_FILE=/etc/exim.conf EXIM_USER=ref:Debian-exim"
    " SPOOL_DIRECTORY=/var/spool/exim ROUTER_ACCEPT=yes TRANSPORT_APPENDFILE=yes TRANSPORT_SMTP=yes"
    " LOOKUP_LSEARCH=yes AUTH_PLAINTEXT=yes DISABLE_TLS=yes DISABLE_DKIM=yes PCRE2_CONFIG=yes"
    ' FIXED_NEVER_USERS=root "CC=$CC" "CFLAGS=$CFLAGS -D_GNU_SOURCE" "LFLAGS=$CFLAGS"'
)
EXIM = replace(
    SERVERS["exim"],
    recipe=Recipe(
        package="exim4",
        configure=f"mkdir -p Local; printf '%s\\n' {EXIM_SETTINGS} >Local/Makefile",
        make="make build=here",
        product="build-here/exim",
    ),
)

OPENSSL = replace(
    SERVERS["openssl"],
    recipe=Recipe(
        package="openssl",
        configure="./Configure no-shared no-module no-dso no-engine no-threads no-tests no-legacy"
        " no-autoload-config",
        make="make build_generated && make apps/openssl",
        product="apps/openssl",
    ),
)

TARGETS = {
    target.name: target
    for target in (
        Target(DNSMASQ, "dns", "-P DNS", (ZONE,)),
        Target(FORWARDER, "dns", "-P DNS", (ZONE, "upstream=1"), role="forwarder"),
        Target(SERVERS["mosquitto"], "mqtt", "-P MQTT"),
        Target(SERVERS["proftpd"], "ftp", AFLNET_FTP, LOGIN, PAPER_FTP, aflnet_args=("-X",)),
        Target(FTPD, "ftp", None, LOGIN, PAPER_FTP),
        Target(EXIM, "smtp", None, ("domain=example.test", *LOGIN)),
        Target(OPENSSL, "tls", "-P TLS -W 100", paper=HERE / "paper-tls"),
    )
}


def description_of(server: Server) -> list[str]:
    """The options that describe a server, if it is one of the targets."""
    return TARGETS[server.name].described if server.name in TARGETS else []


@dataclass(frozen=True)
class ForJudge(Variant):
    """Counts into a mapped file, which holds for a server that forks, chroots or is killed."""

    @property
    def name(self) -> str:
        return "llvm-cov"

    def environment(self) -> dict[str, str]:
        own = {
            "CC": "clang -fprofile-instr-generate",  # libtool drops it from CFLAGS when it links
            "CFLAGS": "-O1 -w -fcoverage-mapping -mllvm -runtime-counter-relocation",
            "LLVM_PROFILE_FILE": "/dev/null",
        }
        return super().environment() | own


@dataclass(frozen=True)
class ForAflnet(Variant):
    """`compiler` is the path of AFLNet's afl-clang-fast."""

    @property
    def name(self) -> str:
        return "aflnet"

    def environment(self) -> dict[str, str]:
        own = {
            "CC": self.compiler,
            "CXX": self.compiler + "++",
            "AFL_PATH": str(Path(self.compiler).parent),
            "AFL_QUIET": "1",
            "AFL_DONT_OPTIMIZE": "1",  # the same CFLAGS as for the others
        }
        return super().environment() | own
