"""The real servers that the benchmarks and the tests share.

Each has a folder here with its configuration and its seeds. `python3 -m bench.servers` builds them.
"""

import grp
import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from string import Template

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
NOBODY = 65534


@dataclass(frozen=True)
class Server:
    name: str
    port: str  # as --port takes it
    args: tuple[str, ...]  # $dir stands for the folder that holds the configuration
    package: str  # Debian's source package
    configure: str  # shell commands, run in the source folder with CC and CFLAGS set
    make: str
    product: str  # what they build

    @property
    def seeds(self) -> Path:
        return HERE / self.name / "seeds"

    def command(self, program: Path, folder: Path, uid: int | None = None) -> list[str]:
        """Writes the configuration into `folder`, and returns the command that starts the server.

        `uid` is who will run it, by default we. Root's servers become nobody, so everyone must be
        able to reach the folder.
        """
        starter = pwd.getpwuid(os.geteuid() if uid is None else uid)
        user = pwd.getpwuid(NOBODY) if starter.pw_uid == 0 else starter
        folder = folder.resolve()
        values = {
            "dir": folder,
            "user": user.pw_name,
            "group": grp.getgrgid(user.pw_gid).gr_name,
            "uid": user.pw_uid,
            "gid": user.pw_gid,
            "if_root": "" if starter.pw_uid == 0 else "# ",
        }
        folder.mkdir(parents=True, exist_ok=True)
        os.chown(folder, starter.pw_uid, -1)
        for source in sorted((HERE / self.name / "files").rglob("*")):
            relative = source.relative_to(HERE / self.name / "files")
            copy = folder / relative
            if source.is_dir():
                copy.mkdir(exist_ok=True)
            else:
                copy.write_text(Template(source.read_text()).substitute(values))
            copy.chmod(0o700 if source.is_dir() else 0o600)
            owner = user if relative.parts[0] == "home" else starter
            os.chown(copy, owner.pw_uid, owner.pw_gid)
        return [str(program)] + [Template(arg).substitute(values) for arg in self.args]


SERVERS = {
    server.name: server
    for server in (
        Server(
            name="dnsmasq",
            port="udp:5353",
            args=("-k", "-C", "$dir/dnsmasq.conf"),
            package="dnsmasq",
            configure="true",
            make='make CC="$CC" CFLAGS="$CFLAGS" LDFLAGS="$CFLAGS"',
            product="src/dnsmasq",
        ),
        Server(
            name="mosquitto",
            port="tcp:1883",
            args=("-c", "$dir/mosquitto.conf"),
            package="mosquitto",
            configure="cmake -B out -DDOCUMENTATION=OFF -DWITH_TLS=OFF -DWITH_CJSON=OFF"
            " -DWITH_CLIENTS=OFF -DWITH_APPS=OFF -DWITH_PLUGINS=OFF",
            make="make -C out mosquitto",
            product="out/src/mosquitto",
        ),
        Server(
            name="proftpd",
            port="tcp:2121",
            args=("-n", "-c", "$dir/proftpd.conf"),
            package="proftpd-dfsg",
            configure="./configure --disable-auth-pam --disable-cap --disable-ncurses"
            " --disable-curses --disable-sodium --disable-strip",
            make="make proftpd",
            product="proftpd",
        ),
    )
}
