"""Builds real servers with `backtalk cc`, and prints the command that fuzzes each."""

import argparse
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import SERVERS
from .build import BACKTALK, DEFAULT_FOLDER, BuildError, Variant, build


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.servers", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(SERVERS)}")
    parser.add_argument("--compiler", choices=["clang", "gcc"], default="clang")
    parser.add_argument("--asan", action="store_true", help="build with AddressSanitizer")
    parser.add_argument("--into", type=Path, default=DEFAULT_FOLDER, metavar="DIR")
    args = parser.parse_args()
    for name in set(args.names) - set(SERVERS):
        parser.error(f"there is no server '{name}'; choose from {', '.join(SERVERS)}")

    servers = [SERVERS[name] for name in args.names or SERVERS]
    variant = Variant(args.compiler, args.asan)
    try:
        with ThreadPoolExecutor() as pool:  # a configure script keeps only one core busy
            programs = list(pool.map(lambda server: build(server, variant, args.into), servers))
    except BuildError as error:
        sys.exit(str(error))
    for server, program in zip(servers, programs):
        command = server.command(program, args.into / "config" / server.name)
        options = ["--port", server.port, "-i", str(server.seeds)]
        print(shlex.join([str(BACKTALK), "fuzz", *options, "--", *command]))


main()
