"""What opensm_config does."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, cast

from .._change.apply import Options, apply_change
from .._change.node import Node
from .._change.plan import Plan
from .._change.setting import Key, Want
from .._errors import FabricError, InvalidInput, Refused
from .._io import System
from .._values import some
from . import activation
from .build import Build, Loaded
from .config_file import SECRET_OPTIONS, decode, edit_options, number, read_options, same_value
from .config_input import parse_options
from .instances import Instance, choose_file, read_if_present, refuse_unless_restartable, running_instances
from .key_store import KeyStore
from .partitions_reader import Rejected, read_partitions
from .settings import Config, content
from .subnet import MASTER

_RHEL_OVERRIDES = "/etc/sysconfig/opensm"


def manage_config(node: Node, params: Mapping[str, Any], options: Options) -> dict[str, Any]:
    system, setting = node.system, cast(Config, node.settings(Config.name))
    build = setting.build
    wanted = parse_options(params, build)
    instances = running_instances(system, build)
    path = choose_file(system, params["path"], [instance.config_file for instance in instances], build.config_file)
    users = [instance for instance in instances if instance.config_file == path]
    _refuse_overridden(system, wanted, users)

    current = node.read(Key(setting.name, path))
    before = decode(read_if_present(system, path))
    after = edit_options(before, wanted)
    loaded, warnings = _validated(build, before, after, wanted)
    if set(SECRET_OPTIONS).intersection(params["options"] or {}):
        warnings.append("a key under `options` shows in Ansible's logs; give it under `keys`")
    value = setting.value_of(after)
    if set(SECRET_OPTIONS).intersection(name for name, text in wanted.items() if text):
        value["mode"] = f"{int((current or {}).get('mode', '0600'), 8) & 0o770:04o}"
    action = {"action": "none"}

    def review(plan: Plan) -> None:
        step = plan.steps[0]
        if content(step.before) != content(current):
            raise Refused(f"{path} was edited while this ran; run it again. Nothing was changed")
        restart = setting.restart_reason(content(step.before), content(step.after))
        if restart:
            refuse_unless_restartable(users, restart)
        for instance in users:
            activation.require_diagnostics(system)
            try:
                _refuse_opening(system, build, instance, loaded)
            except Refused as error:
                # In a dry run, the task that repairs the file has not written it.
                if not options.check_mode:
                    raise
                warnings.append(str(error))
        action["action"] = "none" if not users else "restart" if restart else "reload"

    def verify() -> None:
        if "sm_priority" in wanted:
            for instance in setting.users(path):
                _require_priority(system, instance)

    # An absent file stays absent if there is nothing to put in it.
    wants = [Want(setting.name, path, value)] if after or current else []
    result = apply_change(node, wants, options, review, verify).as_result()
    return {
        **result,
        **action,
        "path": path,
        "changed_options": _changes(setting, before, after),
        "diff": _diff(setting.keys, path, before, after),
        "warnings": result["warnings"] + warnings,
    }


def _changes(setting: Config, before: str, after: str) -> list[str]:
    old, new = (read_options(setting.keys.hide(text)) for text in (before, after))
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    return [f"{name}: {old.get(name, 'default')} -> {new.get(name, 'default')}" for name in names]


def _diff(keys: KeyStore, path: str, before: str, after: str) -> dict[str, str]:
    shown = [keys.hide(text).encode("utf-8", "replace").decode() for text in (before, after)]
    return {"before": shown[0], "after": shown[1], "before_header": path, "after_header": path}


def _validated(build: Build, before: str, after: str, wanted: Mapping[str, str | None]) -> tuple[Loaded, list[str]]:
    """Have this very build read the new text. Gives its reading, and warnings about lines that were there before."""
    loaded, earlier = build.load(after), build.load(before).complaints
    for complaint in loaded.complaints:
        if complaint not in earlier:
            raise InvalidInput(f"opensm {build.version} would not take the new file: {complaint}; correct that value")
    for name, text in wanted.items():
        found = loaded.options.get(name)
        if text is not None and not same_value(found, text):
            values = name if name in SECRET_OPTIONS else f"{name} {text} as {found}, not"
            raise InvalidInput(f"opensm {build.version} would read {values} as it is meant; give another value")
    misread = [
        f"{name} {text} means FALSE"
        for name, text in read_options(after).items()
        if loaded.options.get(name) == "FALSE" and text.lower() in ("true", "yes", "on", "1")
    ]
    problems = loaded.complaints + misread
    return loaded, [f"opensm ignores or misreads other lines of the file: {some(problems, 3)}"] if problems else []


def _refuse_overridden(system: System, wanted: Mapping[str, str | None], users: Sequence[Instance]) -> None:
    sources = [(f"the command line of {item.unit or f'pid {item.pid}'}", item.overrides) for item in users]
    startup = decode(read_if_present(system, _RHEL_OVERRIDES))
    priorities = re.findall(r"^[ \t]*PRIORITY=[\"']?(\d+)", startup, re.MULTILINE)
    if priorities:
        sources.insert(0, (f"PRIORITY in {_RHEL_OVERRIDES}", {"sm_priority": priorities[-1]}))
    for source, overrides in sources:
        for name, text in wanted.items():
            if text is not None and not same_value(overrides.get(name, text), text):
                raise Refused(
                    f"{source} overrides {name}, so the file's value would be ignored; remove it there and restart "
                    "opensm first. Nothing was changed"
                )


def _refuse_opening(system: System, build: Build, instance: Instance, loaded: Loaded) -> None:
    """A reload or restart also reads the partition file."""
    old_path = path = instance.partitions_file
    if not same_value(instance.options.get("partition_config_file"), loaded.options["partition_config_file"]):
        path = old_path if "partition_config_file" in instance.overrides else loaded.options["partition_config_file"]
    data = read_if_present(system, path)
    if data is None and system.exists(old_path):
        raise Refused(f"{path} does not exist, so opensm would drop every partition; write that file first")
    try:
        if data is not None:
            read_partitions(data, build.is_nvidia)
    except Rejected as error:
        raise Refused(f"this change makes opensm read {path}, which has an error: {error}; repair it first") from None


def _require_priority(system: System, instance: Instance) -> None:
    wanted = number(instance.options, "sm_priority")

    def arrived() -> bool:
        state = activation.own_state(system, instance)
        # NVIDIA's master reports master_sm_priority instead.
        boosted = number(instance.options, "master_sm_priority") if state and state.state == MASTER else 0
        return state is not None and state.priority in (wanted, boosted or wanted)

    if activation.subnet_of(system, instance) and not system.wait_until(arrived, activation.SETTLE_SECONDS):
        raise FabricError(
            f"opensm (pid {instance.pid}) does not report priority {wanted}; if {instance.config_file} was created "
            "after it started, restart it once and run this again"
        )
