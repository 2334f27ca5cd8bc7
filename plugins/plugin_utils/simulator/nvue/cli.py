"""The `nv` command, as a function."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import applying, cli_apply, commands, revisions, views, yaml_text
from .arguments import Arguments
from .cli_apply import Outcome
from .defaults import filled
from .device import DEFAULT_USER, Device, Directory
from .errors import Refusal
from .patching import patched
from .tree import Tree, difference

# `nv config` subcommands, with the first release that has each.
CONFIG_COMMANDS = {
    **dict.fromkeys(("apply", "patch", "replace", "diff", "show", "detach", "history", "save"), 0),
    "revision": 5,
    "attach": 12,
    "delete": 12,
    "verify": 17,
}
REVISION_OPTIONS = ("--rev", "--applied", "--pending", "--startup", "--operational")
TRANSPORT_FAULTS = {
    "forbidden": (1, "", "Error: You don't have the permission to access the requested resource.\n"),
    "bad_gateway": (1, "", "Error: NVUE is not available: 502 Bad Gateway\n"),
    "connection_lost": (1, "", "Error: the connection to nvued was lost\n"),
}


def _read_file(path: str) -> str:
    return Path(path).read_text(encoding="utf-8")


def run(
    state_dir: Directory,
    argv: Sequence[str],
    stdin: str = "",
    read_file: Callable[[str], str] = _read_file,
    user: str = DEFAULT_USER,
) -> Outcome:
    """Run `nv ARGV` as a user, and return its exit code, stdout and stderr."""
    with applying.opened(state_dir) as device:
        rc, stdout, stderr = _Command(device, user, stdin, read_file).with_faults(argv)
        if device.quirks["cli_always_exits_zero"]:
            rc = 0
        device.log(via="cli", user=user, argv=list(argv), rc=rc)
    return rc, stdout, stderr


def _phase(argv: Sequence[str]) -> str:
    """What the command does, in the words that faults use for REST requests."""
    words = list(argv[:2])
    if words == ["config", "apply"]:
        answers = {"--confirm-yes": "confirm_yes", "--confirm-no": "confirm_no", "--confirm-status": "poll"}
        return next((phase for option, phase in answers.items() if option in argv), "apply")
    if words[:1] == ["config"] and len(words) == 2:
        return {"revision": "poll", "save": "save", "diff": "read", "show": "read", "history": "read"}.get(
            words[1], "edit"
        )
    return "edit" if words[:1] in (["set"], ["unset"]) else "read"


class _Command:
    def __init__(self, device: Device, user: str, stdin: str, read_file: Callable[[str], str]) -> None:
        self.device, self.user, self.stdin, self.read_file = device, user, stdin, read_file
        self.arguments = Arguments([])

    def with_faults(self, argv: Sequence[str]) -> Outcome:
        state = self.device.state
        if state["outage"]:
            state["outage"] -= 1
            return TRANSPORT_FAULTS["connection_lost"]
        for name, outcome in TRANSPORT_FAULTS.items():
            if fault := self.device.take_fault(name, method="", path=" ".join(argv), on=_phase(argv)):
                if fault.get("processed"):
                    self._run(argv)
                state["outage"] = fault.get("outage", 0)
                return outcome
        return self._run(argv)

    def _run(self, argv: Sequence[str]) -> Outcome:
        try:
            self.arguments = Arguments(argv)
            return self._dispatch()
        except Refusal as refusal:
            missing = refusal.status == 404 and "URL" in refusal.detail
            return 1, "", f"Error: {'The requested item does not exist.' if missing else refusal.detail}\n"

    def _dispatch(self) -> Outcome:
        verb, *rest = self.arguments.words or [""]
        if verb in ("set", "unset"):
            self.arguments.allow()
            return 0, self._edit([commands.words_to_patch(verb, rest, self.device.minor)]), ""
        if verb == "show":
            return 0, self._show(rest), ""
        if verb != "config" or not rest or CONFIG_COMMANDS.get(rest[0], 99) > self.device.minor:
            raise Refusal(f"Invalid Command: {' '.join(self.arguments.words)}")
        if rest[0] in ("apply", "verify"):
            return cli_apply.apply(self.device, self.user, self.arguments, self.stdin, dry_run=rest[0] == "verify")
        if rest[0] == "diff":
            return self._config_diff(rest[1:])
        return 0, getattr(self, f"_config_{rest[0]}")(rest[1:]), ""

    def _format(self, data: Any, configuration: bool = False) -> str:
        output = self.arguments.options.get("--output", "auto")
        if output == "json":
            return json.dumps(data, indent=2, sort_keys=True) + "\n"
        if output == "commands" and configuration:
            return commands.items_to_commands(data)
        if output not in ("auto", "yaml"):
            raise Refusal(f"{output!r} is not an output format of this command")
        return yaml_text.dump(data)

    def _show(self, path: list[str]) -> str:
        self.arguments.allow("--output", "--view", *REVISION_OPTIONS)
        view = self.arguments.options.get("--view")
        if len(path) == 2 and path[0] == "interface" and path[1] in (*views.VIEWS, *views.ROCE_VIEWS):
            view = path.pop()
        found = views.read(self.device, path, self.arguments.revision("operational"), self.user, view)
        if not path or not isinstance(found, dict):
            raise Refusal(f"Invalid Command: show {' '.join(path)}")
        return self._format(found)

    def _edit(self, patches: list[Tree], start: Tree | None = None) -> str:
        attached, created = self.device.state["attached"].get(self.user), ""
        if attached is None:
            for patch in patches:
                patched({}, patch, self.device.minor)  # A refused command creates no revision.
            attached = revisions.create(self.device, self.user)
            self.device.state["attached"][self.user] = attached
            created = f"created [rev_id: {attached}]\n"
        revisions.edit(self.device, attached, *patches, start=start)
        return created

    def _only_word(self, words: list[str], *options: str) -> str:
        self.arguments.allow(*options, words=3)
        if not words:
            raise Refusal(f"Incomplete command: nv {' '.join(self.arguments.words)} needs an argument")
        return words[0]

    def _patches(self, words: list[str]) -> list[Tree]:
        path = self._only_word(words)
        try:
            text = self.stdin if path == "/dev/stdin" else self.read_file(path)
        except (OSError, UnicodeError) as error:
            raise Refusal(f"Cannot read {path}: {error}") from None
        return commands.file_to_patches(text, self.device.minor)

    def _config_patch(self, words: list[str]) -> str:
        return self._edit(self._patches(words))

    def _config_replace(self, words: list[str]) -> str:
        return self._edit(self._patches(words), start={})

    def _items(self, patch: Tree, *options: str, words: int) -> list[Tree]:
        self.arguments.allow("--output", *options, *(["--expand"] if self.device.minor >= 18 else []), words=words)
        return commands.patch_to_items(patch, self.device.minor, "--expand" in self.arguments.options)

    def _config_diff(self, words: list[str]) -> Outcome:
        names = [*(["applied"] if len(words) < 2 else []), *(words[:2] or ["pending"])]
        old, new = (self.device.config(name, self.user) for name in names)
        text = self._format(self._items(difference(old, new), words=4), configuration=True)
        return int(old != new and self.device.quirks["diff_exits_one"]), text, ""

    def _config_show(self, words: list[str]) -> str:
        device = self.device
        config = device.config(self.arguments.revision("applied"), self.user)
        if "--all" in self.arguments.options:
            config = filled(config, device.minor)
        items = self._items(config, "--all", *REVISION_OPTIONS, words=2)
        if device.minor >= 4:
            header = {
                "model": views.system_type(device),
                "nvue-api-version": "nvue_v1",
                "rev-id": 1.0,
                "version": f"Cumulus Linux {device.state['release']}",
            }
            if device.state["virtual"] and device.minor >= 10:
                header["model"] = "vx"
            items.insert(0, {"header": header})
        return self._format(items, configuration=True)

    def _config_detach(self, words: list[str]) -> str:
        self.arguments.allow(words=2)
        attached = self.device.state["attached"].pop(self.user, None)
        if attached is None:
            return ""
        if attached not in self.device.state["queue"]:
            self.device.revisions[attached]["state"] = "detached"
        return f"detached [rev_id: {attached}]\n"

    def _config_attach(self, words: list[str]) -> str:
        revision_id = self._only_word(words, "--assume-yes")
        if revision_id in revisions.NAMED or revisions.find(self.device, revision_id).get("was_live"):
            revision_id = revisions.create(self.device, self.user, base=revision_id)
        revision = revisions.editable(self.device, revision_id)
        previous = self.device.state["attached"].get(self.user)
        if previous is not None and previous not in self.device.state["queue"]:
            self.device.revisions[previous]["state"] = "detached"
        revision["state"] = "pending"
        self.device.state["attached"][self.user] = revision_id
        return f"attached [rev_id: {revision_id}]\n"

    def _config_delete(self, words: list[str]) -> str:
        revisions.delete(self.device, self._only_word(words, "--assume-yes"))
        return f"deleted [rev_id: {words[0]}]\n"

    def _config_revision(self, words: list[str]) -> str:
        self.arguments.allow("--output", "--applied", words=3)
        if words:
            reply = revisions.describe(self.device, words[0])
        elif "--applied" in self.arguments.options:
            reply = {"applied": revisions.describe(self.device, "applied")}
        else:
            reply = revisions.listing(self.device)
        applying.poll(self.device)
        return self._format(reply)

    def _config_history(self, words: list[str]) -> str:
        self.arguments.allow("--output", words=3)
        history = self.device.state["history"]
        return self._format([entry for entry in reversed(history) if not words or entry["rev-id"] == words[0]])

    def _config_save(self, words: list[str]) -> str:
        self.arguments.allow(words=2)
        applying.save(self.device)
        self.device.state["save_state"] = "saved"
        return "saved\n"
