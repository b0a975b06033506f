"""Gets real servers ready, and prints the command that fuzzes each."""

import argparse
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import SERVERS, Launch
from .build import BACKTALK, DEFAULT_FOLDER, BuildError, Variant, build, unpack


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.servers", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SERVERS))
    parser.add_argument("--stock", action="store_true", help="take Debian's binary as it is")
    parser.add_argument("--compiler", choices=["clang", "gcc"], default="clang")
    parser.add_argument("--asan", action="store_true", help="build with AddressSanitizer")
    parser.add_argument("--into", type=Path, default=DEFAULT_FOLDER, metavar="DIR")
    args = parser.parse_args()
    for name in set(args.names) - set(SERVERS):
        parser.error(f"there is no server '{name}'; choose from {', '.join(SERVERS)}")

    def prepare(name: str) -> Launch:
        server, variant = SERVERS[name], Variant(args.compiler, args.asan)
        program = unpack(server, args.into) if args.stock else build(server, variant, args.into)
        return server.configure(program, args.into / "config" / name)

    names = args.names or [name for name, server in SERVERS.items() if args.stock or server.recipe]
    try:
        with ThreadPoolExecutor() as pool:  # a configure script keeps only one core busy
            launches = list(pool.map(prepare, names))
    except BuildError as error:
        sys.exit(str(error))
    for launch in launches:
        options = [*launch.options, "-i", str(launch.seeds)]
        print(shlex.join([str(BACKTALK), "fuzz", *options, "--", *launch]))


main()
