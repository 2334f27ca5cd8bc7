"""Where a simulated switch keeps its databases: a real Redis in the tests, and memory in a rehearsal."""

from __future__ import annotations

import fnmatch
import io
import itertools
from typing import Any, Protocol

Rows = dict[str, dict[str, str]]


class Store(Protocol):
    # Of its socket. Without one, `connect` stands in.
    path: str | None

    def empty_database(self) -> int: ...

    def flush(self, database: int) -> None: ...

    def dump(self, database: int) -> Rows: ...

    def put(self, database: int, rows: Rows) -> None:
        """Replaces these rows; an empty one is removed."""


class Memory:
    path: str | None = None

    def __init__(self) -> None:
        self.databases: list[Rows] = []

    def empty_database(self) -> int:
        self.databases.append({})
        return len(self.databases) - 1

    def flush(self, database: int) -> None:
        self.databases[database].clear()

    def dump(self, database: int) -> Rows:
        return {key: dict(row) for key, row in self.databases[database].items()}

    def put(self, database: int, rows: Rows) -> None:
        for key, row in rows.items():
            self.databases[database].pop(key, None)
            if row:
                self.databases[database][key] = dict(row)


class Connection:
    """Answers as Redis's socket would. Nobody else writes to a copy, so WATCH never fails."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._rows = memory, memory.databases[0]
        self._replies = io.BytesIO()
        self._queued: list[list[str]] | None = None

    def makefile(self, mode: str) -> io.BytesIO:
        return self._replies

    def close(self) -> None:
        """There is nothing to release."""

    def sendall(self, data: bytes) -> None:
        request = io.BytesIO(data)
        self._replies.seek(0)
        self._replies.truncate()
        for head in request:
            words = [request.read(int(request.readline()[1:]) + 2)[:-2].decode() for _word in range(int(head[1:]))]
            self._replies.write(_encoded(self._answer(words)))
        self._replies.seek(0)

    def _answer(self, words: list[str]) -> Any:
        command, *rest = words
        if command == "EXEC":
            queued, self._queued = self._queued or [], None
            return [self._answer(its) for its in queued]
        if self._queued is not None:
            self._queued.append(words)
        elif command == "MULTI":
            self._queued = []
        elif command == "SELECT":
            self._rows = self._memory.databases[int(rest[0])]
        elif command == "SCAN":
            return ["0", fnmatch.filter(self._rows, rest[2])]
        elif command == "HGETALL":
            return list(itertools.chain(*self._rows.get(rest[0], {}).items()))
        elif command == "HGET":
            return self._rows.get(rest[0], {}).get(rest[1])
        elif command == "HSET":
            self._rows.setdefault(rest[0], {})[rest[1]] = rest[2]
        elif command == "HDEL":
            self._rows.get(rest[0], {}).pop(rest[1], None)
            if not self._rows.get(rest[0]):
                self._rows.pop(rest[0], None)
        elif command not in ("WATCH", "UNWATCH"):
            raise NotImplementedError(f"the Redis command {command} is not simulated")
        return "OK"


def _encoded(reply: Any) -> bytes:
    if reply is None:
        return b"$-1\r\n"
    if isinstance(reply, list):
        return b"*%d\r\n" % len(reply) + b"".join(map(_encoded, reply))
    return b"$%d\r\n%s\r\n" % (len(reply.encode()), reply.encode())
