"""What --vary-config and --config-hints are given for each server."""

from dataclasses import dataclass

from .servers import Launch, Server
from .servers.build import unpack


@dataclass(frozen=True)
class Varied:
    file: str | None  # in the launch's folder. None for a server that has only options
    packages: tuple[str, ...] = ()  # of Debian, which hold the hints
    hints: tuple[str, ...] = ()  # shell patterns within those


VARIED = {
    "dnsmasq": Varied(
        "dnsmasq.conf",
        ("dnsmasq-base",),
        ("usr/share/dnsmasq*", "usr/share/doc/*/examples", "usr/share/man/man8"),
    ),
    "mosquitto": Varied(
        "mosquitto.conf", ("mosquitto",), ("usr/share/doc/*/examples", "usr/share/man/man5")
    ),
    "proftpd": Varied(
        "proftpd.conf",
        ("proftpd-core", "proftpd-doc"),
        (
            "usr/share/proftpd/templates",
            "usr/share/doc/*/sample-configurations",
            "usr/share/doc/*/modules",
            "usr/share/doc/*/contrib",
            "usr/share/doc/*/howto",
        ),
    ),
    "exim": Varied(
        "exim.conf",
        ("exim4-base", "exim4-config"),
        ("etc/exim4/conf.d", "usr/share/doc/*/examples", "usr/share/doc/*/spec.txt*"),
    ),
    "nginx": Varied("nginx.conf", ("nginx-common",), ("etc/nginx",)),
    "lighttpd": Varied("lighttpd.conf", ("lighttpd",), ("etc/lighttpd",)),
    "sshd": Varied("sshd_config", ("openssh-server",), ("usr/share/openssh", "usr/share/man/man5")),
    "redis": Varied(None, ("redis-server",), ("etc/redis",)),
    "memcached": Varied(None, ("memcached",), ("usr/share/man/man1",)),
}
VARIED["dnsmasq-lan6"] = VARIED["dnsmasq"]
VARIED["nginx-http2"] = VARIED["nginx"]


def permission(name: str, launch: Launch) -> list[str]:
    """The option that lets a command apply the server's settings."""
    file = VARIED.get(name, Varied(None)).file
    return [f"--vary-config={launch.folder / file}"] if file else ["--vary-args"]


def hints(name: str) -> list[str]:
    varied = VARIED.get(name, Varied(None))
    if not varied.packages:
        return []
    root = unpack(Server(f"hints-{name}", "", varied.packages, ".", ""))
    paths = sorted(path for pattern in varied.hints for path in root.glob(pattern))
    return [f"--config-hints={path}" for path in paths]
