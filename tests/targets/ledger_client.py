"""A client for ledger.c. Each argument is one session, such as hello=ann,put=milk,get,bye."""

import socket
import struct
import sys
import zlib

TYPES = {"hello": 0x10, "put": 0x21, "get": 0x22, "ping": 0x05, "bye": 0x3F}

for session in sys.argv[1:]:
    with socket.create_connection(("localhost", 7300)) as server:
        token = b""
        for request in session.split(","):
            name, _, text = request.partition("=")
            payload = {
                "hello": text.encode(),
                "put": token + bytes([len(text)]) + text.encode(),
                "ping": b"",
            }.get(name, token)
            frame = struct.pack("!2sBH", b"LG", TYPES[name], len(payload)) + payload
            server.sendall(frame + struct.pack("<I", zlib.crc32(frame)))
            _, kind, length = struct.unpack("!2sBH", server.recv(5, socket.MSG_WAITALL))
            reply = server.recv(length + 4, socket.MSG_WAITALL)[:-4]
            token = reply if name == "hello" else token
            if kind == 0xEE:
                sys.exit(f"{request} was refused")
