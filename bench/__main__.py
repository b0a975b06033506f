"""Runs the benchmarks, and prints their tables. Compare only figures from the same run."""

import argparse
import platform
import re
import sys
from dataclasses import replace
from pathlib import Path

from . import builds, described, endurance, jobs, oracles, profile, speed, stock
from . import conformance, drafts, gain, processes, steering
from . import configurations
from .bugs import aim, score
from .bugs.catalog import PACKAGES
from .depth import ablation, paper, peers
from .depth.targets import TARGETS
from .harness import openssl, planted
from .measure import BenchError
from .servers import SERVERS
from .servers.build import BuildError, Variant
from .settings import Settings

# A part is a module with run(settings), and a docstring that says what it compares.
PARTS = {
    "speed": speed,
    "profile": profile,
    "oracles": oracles,
    "builds": builds,
    "stock": stock,
    "processes": processes,
    "depth": peers,
    "bugs": score,
    "aim": aim,
    "steering": steering,
    "paper": paper,
    "ablation": ablation,
    "configurations": configurations,
    "described": described,
    "conformance": conformance,
    "gain": gain,
    "drafts": drafts,
    "harness": openssl,
    "planted": planted,
    "jobs": jobs,
    "endurance": endurance,
}
ON_PACKAGES = {"bugs", "aim"}  # these have servers of their own
BUILDING = {"depth", "paper", "ablation", "steering", *ON_PACKAGES}
QUICK_PARTS = ["speed", "depth"]
QUICK_SECONDS, FULL_SECONDS = 6, 600


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:16}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    known = list(SERVERS | TARGETS | PACKAGES)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: speed and depth")
    parser.add_argument(
        "--full", action="store_true", help="all parts, depth on all servers, and 600 s a run"
    )
    parser.add_argument(
        "--server", action="append", choices=known, metavar="NAME", help="repeatable"
    )
    parser.add_argument("--seconds", type=float, help=f"of one run (default: {QUICK_SECONDS})")
    parser.add_argument("--runs", type=int, default=3, help="of each kind (default: 3)")
    parser.add_argument("--compiler", choices=["clang", "gcc"], default="clang")
    parser.add_argument("--asan", action="store_true", help="build the servers with ASan")
    parser.add_argument("--stock", action="store_true", help="take Debian's binaries as they are")
    parser.add_argument(
        "--tls", action="append", choices=["1.2", "1.3"], help="repeatable (default: 1.2)"
    )
    parser.add_argument("--aflnet", type=Path, metavar="DIR", help="a built copy of AFLNet")
    parser.add_argument(
        "--aflnet-times", type=int, default=3, metavar="N", help="it gets N times as long (3)"
    )
    parser.add_argument("--boofuzz", type=Path, metavar="PYTHON", help="one that has boofuzz")
    parser.add_argument(
        "--baseline", type=Path, metavar="BACKTALK", help="another build to compare with"
    )
    parser.add_argument(
        "--fuzz-options",
        action="append",
        metavar="OPTIONS",
        help="bugs: run this build with them, as in --fuzz-options=--no-comparisons; repeatable",
    )
    parser.add_argument("--bug", action="append", metavar="NAME", help="aim: only this; repeatable")
    parser.add_argument(
        "--vary",
        action="append",
        choices=["hints", "no-hints"],
        help="bugs: also run with varied configurations; repeatable",
    )
    parser.add_argument(
        "--contender",
        action="append",
        metavar="NAME",
        help="bugs, configurations, paper, harness, endurance: only this kind of run; repeatable",
    )
    parser.add_argument(
        "--reuse", action="store_true", help="take the runs that were kept, and make the rest"
    )
    args = parser.parse_args()
    args.parts = args.parts or (list(PARTS) if args.full else QUICK_PARTS)
    if args.seconds is None:
        args.seconds = FULL_SECONDS if args.full else QUICK_SECONDS
    beside_baseline = args.baseline and args.baseline.resolve().with_name("backtalk-cc")
    aflnet_compiler = args.aflnet and args.aflnet / "afl-clang-fast"
    for needed in (args.baseline, beside_baseline, aflnet_compiler, args.boofuzz):
        if needed and not needed.is_file():
            parser.error(f"there is no {needed}")
    if "baseline" in (args.contender or ()) and not args.baseline:
        parser.error("--contender baseline needs --baseline")
    if "varied" in (args.contender or ()) and not args.vary:
        parser.error("--contender varied needs --vary")
    for name in set(args.parts) - set(PARTS):
        parser.error(f"there is no part '{name}'; choose from {', '.join(PARTS)}")
    for name in args.server or ():
        if set(args.parts) <= ON_PACKAGES and name not in PACKAGES:
            parser.error(f"bugs has no server '{name}'; choose from {', '.join(PACKAGES)}")
        if not set(args.parts) <= ON_PACKAGES and name not in SERVERS | TARGETS:
            parser.error(f"only the part bugs has the server '{name}'; run it alone")
    for name in BUILDING & set(args.parts) if args.stock else ():
        parser.error(f"{name} builds its servers; --stock needs other parts")
    if min(args.seconds, args.runs, args.aflnet_times) <= 0:
        parser.error("--seconds, --runs and --aflnet-times must be above 0")
    return args


def print_conditions(settings: Settings) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"One core of: {model[1] if model else platform.machine()}, Linux {platform.release()}")
    print(f"Servers: {settings.variant.name if settings.variant else 'stock binaries'}")
    print(f"Runs: {settings.runs} of {settings.seconds:g} s; medians, with the range in brackets")


def main() -> None:
    args = parse_arguments()
    names = args.server or [name for name, server in SERVERS.items() if server.recipe]
    variant = None if args.stock else Variant(args.compiler, args.asan)
    if set(args.parts) <= ON_PACKAGES:  # it has builds of its own
        names, variant = [], Variant(asan=True)
    if set(args.parts) <= {"conformance", "drafts", "gain"}:  # they take stock binaries
        names, variant = [], None
    servers = [TARGETS[name].server if name in TARGETS else SERVERS[name] for name in names]
    settings = Settings(servers, variant, args.seconds, args.runs, tuple(args.tls or ["1.2"]))
    settings = replace(
        settings,
        names=tuple(TARGETS if args.full and not args.server else names),
        chosen=tuple(args.server or ()),
        aflnet=args.aflnet and args.aflnet.absolute(),
        aflnet_times=args.aflnet_times,
        boofuzz=args.boofuzz and args.boofuzz.absolute(),
        reuse=args.reuse,
        bugs=tuple(args.bug or ()),
        baseline=args.baseline and args.baseline.resolve(),
        vary=tuple(args.vary or ()),
        contenders=tuple(args.contender or ()),
        fuzz_options=tuple(args.fuzz_options or [""]),
    )
    try:
        for server in settings.servers:
            if server.recipe or not variant:
                settings.program(server)
        print_conditions(settings)
        for name in args.parts:
            PARTS[name].run(settings)
    except (BenchError, BuildError) as error:
        sys.exit(str(error))


main()
