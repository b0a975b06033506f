"""The real servers that the benchmarks and the tests share.

Each has a row in catalog.py, and a folder here with its configuration and its seeds.
`python3 -m bench.servers` gets them ready.
"""

from .catalog import SERVERS
from .server import HERE, NOBODY, ROOT, Launch, Server

__all__ = ["HERE", "NOBODY", "ROOT", "SERVERS", "Launch", "Server"]
