"""A private Redis server on a Unix socket, and the simulator's own client."""

from __future__ import annotations

import contextlib
import itertools
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.sonic.store import Rows

_DATABASES = 64
_DUMP = """
local all = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  local row, flat = {}, redis.call('HGETALL', key)
  for i = 1, #flat, 2 do row[flat[i]] = flat[i + 1] end
  all[key] = row
end
return cjson.encode(all)
"""


class Redis:
    def __init__(self, path: str) -> None:
        self.path: str | None = path
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._lines = self._socket.makefile("rb")
        self._numbers = itertools.cycle(range(_DATABASES))

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def empty_database(self) -> int:
        """Numbers come round again, so only the latest switches keep theirs."""
        number = next(self._numbers)
        self.flush(number)
        return number

    def flush(self, database: int) -> None:
        self.send(database, [("FLUSHDB",)])

    def send(self, database: int, commands: Sequence[Sequence[object]]) -> Any:
        """Gives the last reply."""
        batch = [("SELECT", database), *commands]
        text = "".join(
            f"*{len(words)}\r\n" + "".join(f"${len(str(word).encode())}\r\n{word}\r\n" for word in words)
            for words in batch
        )
        self._socket.sendall(text.encode())
        return [self._receive() for _ in batch][-1]

    def _receive(self) -> str:
        head = self._lines.readline().decode().strip()
        if head[0] == "-":
            raise RuntimeError(head)
        return self._lines.read(int(head[1:]) + 2).decode()[:-2] if head[0] == "$" else head[1:]

    def dump(self, database: int) -> Rows:
        return dict(json.loads(self.send(database, [("EVAL", _DUMP, 0)])))

    def put(self, database: int, rows: Rows) -> None:
        sets = [("HSET", key, *itertools.chain(*row.items())) for key, row in rows.items() if row]
        self.send(database, [*(("DEL", key) for key in rows), *sets])


@contextlib.contextmanager
def serve() -> Iterator[Redis]:
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/redis.sock"
        options = ["--port", "0", "--unixsocket", path, "--save", "", "--databases", str(_DATABASES)]
        with subprocess.Popen(["redis-server", *options], cwd=directory, stdout=subprocess.DEVNULL) as server:
            try:
                while True:
                    with socket.socket(socket.AF_UNIX) as probe:
                        if probe.connect_ex(path) == 0:
                            break
                    if server.poll() is not None:
                        raise RuntimeError("redis-server ended as it started")
                    time.sleep(0.02)
                with contextlib.closing(Redis(path)) as client:
                    yield client
            finally:
                server.terminate()
