"""tests/targets/stock.c with its two libraries, and conversations for it."""

import shutil
import subprocess
from pathlib import Path

from support import TARGETS


def build_stock(build_target, *flags, compiler="gcc", strip=False):
    """Gives the command that starts it. The files are copies in the test's folder."""
    options = dict(compiler=compiler, plain=True)
    library = build_target("stock_part", "-shared", "-fPIC", "-Wl,-soname,libpart.so.1", **options)
    program = build_target("stock", library, "-Wl,-rpath,$ORIGIN", *flags, **options)
    plugin = build_target(TARGETS / "stock_part.c", "-shared", "-fPIC", **options)
    for source, name in ((program, "stock"), (library, "libpart.so.1"), (plugin, "plugin.so")):
        shutil.copy(source, name)
        if strip:
            subprocess.run(["strip", name], check=True)
    return [Path("stock").resolve(), Path("plugin.so").resolve()]


def write_talks(folder, *conversations):
    """Each conversation is its messages with spaces between them."""
    Path(folder).mkdir()
    for number, messages in enumerate(conversations):
        lines = "".join(f'> "{message}"\n' for message in messages.split())
        Path(folder, f"{number}.talk").write_text(lines)
    return folder
