"""An `nv` command line, split into words and options."""

from __future__ import annotations

from collections.abc import Sequence

from .errors import Refusal

ALIASES = {"-o": "--output", "-r": "--rev", "-m": "--message", "-y": "--assume-yes"}
WITH_VALUE = ("--output", "--rev", "--message", "--view", "--color")
DEFAULT_CONFIRM = "10m"


class Arguments:
    def __init__(self, argv: Sequence[str]) -> None:
        self.words: list[str] = []
        self.options: dict[str, str] = {}
        rest = list(argv)
        while rest:
            word = rest.pop(0)
            if not word.startswith("-") or word[1:].isdigit():
                self.words.append(word)
                continue
            name, equals, value = word.partition("=")
            name = ALIASES.get(name, name)
            if name == "--confirm" and not equals:
                value = rest.pop(0) if rest and rest[0][:1].isdigit() else DEFAULT_CONFIRM
            elif name in WITH_VALUE and not equals:
                if not rest:
                    raise Refusal(f"Option {word} requires an argument")
                value = rest.pop(0)
            self.options[name] = value

    def allow(self, *options: str, words: int | None = None) -> None:
        """Refuse other options, and more words than the command takes."""
        for name in self.options:
            if name not in (*options, "--color"):
                raise Refusal(f"No such option: {name}")
        if words is not None and len(self.words) > words:
            raise Refusal(f"Invalid Command: unexpected {self.words[words]!r}")

    def revision(self, default: str) -> str:
        named = [name for name in ("applied", "pending", "startup", "operational") if f"--{name}" in self.options]
        return self.options.get("--rev") or (named[0] if named else default)
