"""Sits between ibsim and its clients, and does what the kernel does for management datagrams on a real host.

ibsim never times a request out and never acknowledges a trap, so one lost packet, or one change of a standby's
priority, stalls opensm for good. This resends, times out, acknowledges, and clears up after clients that die.
"""

from __future__ import annotations

import contextlib
import os
import select
import socket
import struct
import time
from dataclasses import dataclass, field

_CONTROL = struct.Struct("=IIII64s")
_MAGIC = 0xDEADBEEF
_CONNECT, _DISCONNECT = 1, 2
# Offsets in a packet: ibsim's header, then the datagram.
_STATUS, _METHOD, _TRANSACTION = slice(16, 20), 35, slice(44, 48)
_TRAP, _TRAP_REPRESS, _RESPONSE_BIT = 0x05, 0x07, 0x80
_TIMED_OUT = struct.pack("!I", 110)
_RESEND_SECONDS = 1.0
_SENDS = 4


def _address(name: str) -> str:
    return f"\0{name}\0"


def _bound(name: str) -> socket.socket:
    bound = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    bound.bind(_address(name))
    return bound


def _send(through: socket.socket, packet: bytes | bytearray) -> None:
    with contextlib.suppress(OSError):
        through.send(packet, socket.MSG_DONTWAIT)


@dataclass
class _Request:
    packet: bytearray
    sent_at: float
    sends: int = 1


@dataclass
class _Client:
    pid: int
    front: socket.socket
    back: socket.socket
    waiting: dict[bytes, _Request] = field(default_factory=dict)

    def from_client(self) -> None:
        packet = bytearray(self.front.recv(512))
        method = packet[_METHOD]
        _send(self.back, packet)
        if method == _TRAP:
            packet[_METHOD] = _TRAP_REPRESS
            _send(self.front, packet)
        elif method != _TRAP_REPRESS and not method & _RESPONSE_BIT:
            self.waiting[bytes(packet[_TRANSACTION])] = _Request(packet, time.monotonic())

    def from_simulator(self) -> None:
        packet = self.back.recv(512)
        dropped = packet[_STATUS] == _TIMED_OUT
        if dropped and packet[_METHOD] & _RESPONSE_BIT:
            return
        answers = dropped or bool(packet[_METHOD] & _RESPONSE_BIT)
        request = self.waiting.pop(packet[_TRANSACTION], None) if answers else None
        if request or not answers:
            _send(self.front, packet)

    def resend(self) -> None:
        for transaction, request in list(self.waiting.items()):
            if time.monotonic() < request.sent_at + request.sends * _RESEND_SECONDS:
                continue
            request.sends += 1
            if request.sends <= _SENDS:
                _send(self.back, request.packet)
            else:
                request.packet[_STATUS] = _TIMED_OUT
                _send(self.front, self.waiting.pop(transaction).packet)


class Relay:
    """Clients use the socket name `front`; ibsim listens on `back`."""

    def __init__(self, front: str, back: str) -> None:
        self._front, self._back = front, back
        self._clients: dict[int, _Client] = {}
        self._simulator = _bound(f"{back}:relay")
        self._simulator.settimeout(30)
        give_up = time.monotonic() + 30
        while self._simulator.connect_ex(_address(f"{back}:ctl")):
            if time.monotonic() > give_up:
                raise TimeoutError("ibsim did not start")
            time.sleep(0.01)
        self._control = _bound(f"{front}:ctl")

    def serve_forever(self) -> None:
        while True:
            handlers = {client.front: client.from_client for client in self._clients.values()}
            handlers.update({client.back: client.from_simulator for client in self._clients.values()})
            ready = select.select([self._control, *handlers], [], [], _RESEND_SECONDS / 4)[0]
            for source in ready:
                with contextlib.suppress(ConnectionError):
                    handlers.get(source, lambda: None)()
            if self._control in ready:
                self._pass_control()
            if not ready:
                self._drop_dead_clients()
            for client in self._clients.values():
                client.resend()

    def _ask(self, message: bytes) -> bytes:
        self._simulator.send(message)
        return self._simulator.recv(_CONTROL.size)

    def _pass_control(self) -> None:
        message, sender = self._control.recvfrom(_CONTROL.size)
        _magic, number, kind, _length, data = _CONTROL.unpack(message)
        reply = self._connect(message, struct.unpack_from("=I", data)[0]) if kind == _CONNECT else self._ask(message)
        if kind == _DISCONNECT:
            self._forget(number)
        with contextlib.suppress(OSError):
            self._control.sendto(reply, sender)

    def _connect(self, message: bytes, pid: int) -> bytes:
        self._drop_dead_clients()
        back = _bound(f"{self._back}:in{pid}")
        reply = self._ask(message)
        _magic, _number, kind, _length, data = _CONTROL.unpack(reply)
        if kind != _CONNECT:
            back.close()
            return reply
        number = struct.unpack_from("=I", data)[0]
        front = _bound(f"{self._front}:out{number}")
        back.connect(_address(f"{self._back}:out{number}"))
        front.connect_ex(_address(f"{self._front}:in{pid}"))
        self._clients[number] = _Client(pid, front, back)
        return reply

    def _drop_dead_clients(self) -> None:
        for number, client in list(self._clients.items()):
            if not os.path.exists(f"/proc/{client.pid}"):
                self._ask(_CONTROL.pack(_MAGIC, number, _DISCONNECT, 0, b""))
                self._forget(number)

    def _forget(self, number: int) -> None:
        client = self._clients.pop(number, None)
        if client:
            client.front.close()
            client.back.close()
