"""Runs on leaf1: keeps the NVUE simulator imported, and forks it for each `nv` command."""

import os
import signal
import socket
import subprocess  # noqa: F401  The simulator imports it late, which would happen in every fork.
import sys
import traceback

from lab.nvue.__main__ import main

STATE = "/var/lib/nvue-sim"
SWITCH = ["--release", "5.16.5", "--hostname", "leaf1", "--ports", "swp1,swp2", "--live-links"]


def answer(connection: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    request, streams = socket.recv_fds(connection, 1 << 18, 3)[:2]
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    directory, *words = os.fsdecode(request).split("\0")
    os.chdir(directory)
    status = main(["--state", STATE, "nv", *words])
    sys.stdout.flush()
    connection.send(bytes([status]))


if main(["--state", STATE, *(["reboot"] if os.path.exists(STATE) else ["init", *SWITCH])]):
    sys.exit(1)
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind("/run/nv.socket")
listener.listen()
if os.fork():
    os._exit(0)  # Tells systemd that it is ready.
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
while True:
    with listener.accept()[0] as client:
        if not os.fork():
            try:
                answer(client)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
