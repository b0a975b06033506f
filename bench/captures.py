"""Time and memory of `backtalk import` as captures grow, for traffic that is hard in four ways."""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from .measure import peak_bytes
from .servers.build import BACKTALK
from .table import print_table

FIN, SYN, PSH, ACK = 1, 2, 8, 16
FILLER = bytes(range(32, 127)) * 16


def segment(flow: int, to_server: bool, seq: int, ack: int, flags: int, data: bytes = b"") -> bytes:
    """A record of a raw-IP capture. Each flow has a client address of its own."""
    hosts, ports = (0x0B000000 + flow, 0x0A000001), (50000, 21)
    if not to_server:
        hosts, ports = (hosts[1], hosts[0]), (ports[1], ports[0])
    size = 40 + len(data)
    header = struct.pack("!BBHIBBHII", 0x45, 0, size, 0, 64, 6, 0, *hosts)
    header += struct.pack("!HHIIBBHI", *ports, seq, ack, 0x50, flags, 65535, 0)
    return struct.pack("<IIII", 0, 0, size, size) + header + data


def session(flow: int, requests: int, reply_len: int) -> Iterator[bytes]:
    yield segment(flow, True, 0, 0, SYN) + segment(flow, False, 0, 1, SYN | ACK)
    sent = heard = 1
    for number in range(requests):
        request = b"GET %d %d\r\n" % (flow, number)
        yield segment(flow, True, sent, heard, ACK | PSH, request)
        sent += len(request)
        yield segment(flow, False, heard, sent, ACK | PSH, FILLER[:reply_len])
        heard += reply_len
    yield segment(flow, True, sent, heard, FIN | ACK)
    yield segment(flow, False, heard, sent + 1, FIN | ACK)


def short_sessions() -> Iterator[bytes]:
    for first in count(step=100):
        for turn in zip(*(session(first + flow, 40, 1000) for flow in range(100))):
            yield from turn


def never_closed() -> Iterator[bytes]:
    for flow in count():
        yield from list(session(flow, 30, 1400))[:-2]


def uploads_with_gaps() -> Iterator[bytes]:
    """500 at once, each reordered, and with a segment in 50 lost."""
    for block in count():
        for flow in range(500):
            for number in reversed(range(block * 50, block * 50 + 49)):
                yield segment(flow, True, number * 1400, 0, PSH, FILLER[:1400])


def port_scan() -> Iterator[bytes]:
    yield from session(0, 1, 1)
    for flow in count(1):
        yield segment(flow, True, 0, 0, SYN)


TRAFFIC: dict[str, Callable[[], Iterator[bytes]]] = {
    "Short sessions": short_sessions,
    "Never closed": never_closed,
    "Uploads with gaps": uploads_with_gaps,
    "A flood of SYNs": port_scan,
}


def measure(capture: Path) -> tuple[float, int]:
    """Processor time in seconds, and the peak of resident memory in bytes."""
    with tempfile.TemporaryDirectory(dir=capture.parent) as out:
        command = [str(BACKTALK), "import", str(capture), "-o", out]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0  # getrusage() would count this process's own, from before the exec
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            peak = max(peak, peak_bytes(child.pid))
            time.sleep(0.002)
    if ended[1]:
        sys.exit(f"{' '.join(command)} failed")
    return ended[2].ru_utime + ended[2].ru_stime, peak


def measure_sizes(traffic: Iterator[bytes], folder: Path, sizes_mb: list[int]) -> dict[str, str]:
    cells, rates = {}, []
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".pcap") as capture:
        written = capture.write(struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101))
        for size in sizes_mb:
            while written < size << 20:
                written += capture.write(next(traffic))
            capture.flush()
            seconds, peak = measure(Path(capture.name))
            cells[f"{size} MB"] = f"{seconds:.1f} s, {peak / 2**20:.0f} MB"
            rates.append(seconds / size)
    return cells | {"Time for a byte, largest / smallest": f"{rates[-1] / rates[0]:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.captures", description=__doc__)
    parser.add_argument("folder", type=Path, help="for the captures, and what is made of them")
    parser.add_argument("--mb", type=int, default=1024, help="the largest size (default: 1024)")
    args = parser.parse_args()
    sizes = [args.mb // 4, args.mb // 2, args.mb]
    columns = {name: measure_sizes(make(), args.folder, sizes) for name, make in TRAFFIC.items()}
    print_table("Import: processor time and peak memory", columns)


if __name__ == "__main__":
    main()
