"""Usage: unshare --net beside_a_network.py COMMAND...

Gives the new namespace an interface with the address that the sandbox's has, runs the command, and
says whether that has sent anything there."""

import socket
import subprocess
import sys

SET_UP = """
ip link set lo up
ip link add near type veth peer name far
sysctl -qw net.ipv6.conf.near.disable_ipv6=1 net.ipv6.conf.far.disable_ipv6=1
ip address add 192.0.2.10/24 broadcast + dev near
ip link set near up
ip link set far up
"""
EVERY_PROTOCOL = 3

subprocess.run(["sh", "-ec", SET_UP], check=True)
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK) as wire:
    wire.bind(("far", EVERY_PROTOCOL))
    subprocess.run(sys.argv[1:], check=True)
    try:
        wire.recv(1)
        print("a packet has left")
    except BlockingIOError:
        print("nothing has left")
