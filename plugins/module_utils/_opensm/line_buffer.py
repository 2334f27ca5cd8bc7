"""How opensm cuts partitions.conf into words.

It reads each line into one buffer that it never clears, and ends words by overwriting their separators. After some
constructs it carries on beyond the end of the line, into what earlier lines left there. Whether it accepts a file can
depend on those leftovers, so this keeps the same buffer.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_LINE = 4094
_BLANK = b" \t\n"
_NUMBER = re.compile(r"[ \t\n\r\v\f]*([+-]?)(?:0[xX]([0-9a-fA-F]+)|(0[0-7]*)|([1-9][0-9]*))")
_LARGEST = 2**64 - 1


def c_number(text: str) -> tuple[int, bool]:
    """The 64-bit number that C reads at the start of `text` (010 is octal), and whether that is all of it."""
    match = _NUMBER.match(text)
    if not match:
        return 0, False
    value = int(match[2], 16) if match[2] else int(match[3], 8) if match[3] else int(match[4][:30])
    if value > _LARGEST:
        value = _LARGEST
    elif match[1] == "-":
        value = -value & _LARGEST
    return value, match.end() == len(text)


class Word(NamedTuple):
    """`name` or `name=value`, and the position after its separator."""

    name: str
    value: str | None
    end: int
    last: bool


class LineBuffer:
    def __init__(self) -> None:
        self._bytes = bytearray(2 * LONGEST_LINE)
        self._line_end = 0
        self._written = 0
        self.read_leftovers = False
        # opensm's buffer starts with whatever was on its stack; this one starts with zeros.
        self.read_unwritten = False

    def load(self, data: bytes) -> Iterator[tuple[int, bool]]:
        """Put each piece of the file in the buffer. Yields its line number and whether the line had to be cut."""
        for number, line in enumerate(re.findall(rb"[^\n]*\n|[^\n]+", data), 1):
            for start in range(0, len(line), LONGEST_LINE):
                piece = line[start : start + LONGEST_LINE]
                self._bytes[: len(piece) + 1] = piece + b"\0"
                self._line_end = len(piece)
                self._written = max(self._written, len(piece))
                self.read_leftovers = self.read_unwritten = False
                self.cut("#", 0)
                yield number, len(line) > LONGEST_LINE

    def text(self, start: int) -> str:
        return self._bytes[start : self._end(start)].decode("utf-8", "replace")

    def skip_blanks(self, start: int) -> int | None:
        """Where the next text starts, if there is any."""
        end = self._end(start)
        position = end - len(self._bytes[start:end].lstrip(_BLANK))
        return position if position < end else None

    def cut(self, separator: str, start: int) -> int | None:
        """End the text at its first `separator`. Gives the position after it."""
        position = self._bytes.find(ord(separator), start, self._end(start))
        if position < 0:
            return None
        self._bytes[position] = 0
        return position + 1

    def words(self, start: int) -> Iterator[Word]:
        """The comma-separated words at `start`. There is always at least one, which may be empty."""
        while True:
            following = self.cut(",", start)
            end = self._end(start) + 1
            value_start = self.cut("=", start)
            name = self._trim(start)
            yield Word(name, None if value_start is None else self._trim(value_start), end, following is None)
            if following is None:
                return
            start = following

    def _trim(self, start: int) -> str:
        end = self._end(start)
        kept = self._bytes[start:end].rstrip(_BLANK)
        if kept:
            self._bytes[start + len(kept) : end] = bytes(end - start - len(kept))
        return kept.lstrip(_BLANK).decode("utf-8", "replace")

    def _end(self, start: int) -> int:
        self.read_leftovers |= start > self._line_end
        self.read_unwritten |= start > self._written
        return self._bytes.index(0, start)
