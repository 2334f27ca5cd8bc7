"""Judging the assumptions that docs/reference/switches.md lists as unverified."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Callable

from ..._checks import FAILED, HELD, NOT_APPLICABLE, UNKNOWN, Check, check, judged
from ..._errors import FabricError
from ..._values import clean, some
from ..model import DEFAULT_TABLES
from .connection import apply_choices
from .defaults import GLOBAL
from .release import NEWEST_KNOWN
from .switch import Switch
from .transport import CONFIRM, KNOWN
from .tree import branch, from_wire, single_keys
from .views import parse_rows

Snapshot = Mapping[str, Any]
_ALL_PORTS = "qos-roce-status"
_UNTRIED = {
    "a confirmed revision is saved, and can be written back": "it would have no timer",
    "the defaults, pools and remark profiles of the other RoCE modes": "only one mode is compared with its view",
    "a row written with a new mode has the documented defaults as neighbours": "no trial writes both at once",
    "link pause and PFC exclude each other": "such a request is never sent",
    "a RoCE mode without a state means on": "writes always send both",
    "only buffer and MTU changes drop packets": "no traffic runs during the writes",
    "a waiting revision blocks other applies": "an apply that got through would have no timer",
    "a pending revision belongs to one account": "that takes a second account",
    "a stale revision overwrites newer applies": "that takes two confirmed revisions",
    "how nv reports a failure, and what --assume-no and --assume-yes answer": "no failure or warning is provoked",
    "a token ends when it says, and a request refused with 401 had no effect": "no token is left to run out",
}


def untried() -> list[Check]:
    return [check(name, UNKNOWN, f"not tried: {why}") for name, why in _UNTRIED.items()]


def while_waiting(switch: Switch, snapshot: Snapshot, change_id: str, params: Mapping[str, Any]) -> list[Check]:
    return [
        *_views(switch, snapshot),
        *_tables_and_ports(switch, snapshot),
        *_waiting_revision(switch, snapshot),
        *_transport(switch, snapshot, change_id, params),
    ]


def _views(switch: Switch, snapshot: Snapshot) -> Iterator[Check]:
    name = f"the defaults of the mode {snapshot['roce']['mode']}"
    if snapshot["virtual"] or not snapshot["operational"]:
        yield check(name, UNKNOWN, "the switch is virtual, or has no RoCE view to compare them with")
    else:
        wrong = [
            f"{its['setting']} is {its['operational']}, not {its['configured']}" for its in snapshot["disagreements"]
        ]
        yield judged(name, some(wrong, 3), "the switch's own RoCE view agrees, its ECN values included")

    name, tlv = "the LLDP application TLV has the lowest priority with PFC", snapshot["lldp_app_tlv"]
    lossless = snapshot["tables"][DEFAULT_TABLES]["pfc"]["priorities"]
    if tlv and lossless:
        problem = f"it has {tlv['priority']}, and PFC is on {lossless}" if tlv["priority"] != min(lossless) else None
        yield judged(name, problem, f"it has {tlv['priority']}")
    else:
        yield check(name, UNKNOWN, "the switch shows no such TLV, or has no PFC")

    name = "the release and the model can be read"
    if snapshot["virtual"] is None:
        yield check(name, UNKNOWN, f"it runs {snapshot['release']}, and names no model")
    else:
        yield check(
            name, HELD, f"{snapshot['release']} on {'a virtual' if snapshot['virtual'] else 'a physical'} switch"
        )

    name = "a port's RoCE view and counters have a known shape"
    errors = [f"{part}: {why}" for part, why in snapshot["errors"].items() if "/" in part]
    read = [port for port in snapshot["ports"].values() if port["counters"]]
    if errors or any(port["status"] and port["counters"]["egress_queues"] for port in read):
        yield judged(name, some(errors, 2), "both were read")
    else:
        yield check(name, UNKNOWN, "no port of the pair is known, or it shows neither")

    name = f"a release after 5.{NEWEST_KNOWN} is like it"
    if switch.release.minor > NEWEST_KNOWN:
        yield check(name, UNKNOWN, "only as far as the other checks show")
    else:
        yield check(name, NOT_APPLICABLE, f"the switch runs {snapshot['release']}")


def _tables_and_ports(switch: Switch, snapshot: Snapshot) -> Iterator[Check]:
    def shown(name: str, read: Callable[[], object]) -> Check:
        try:
            return judged(name, None if read() else "the reply is empty, or has another shape", "it was read")
        except FabricError as error:
            return check(name, FAILED, str(error))

    def has_rows(feature: str) -> bool:
        return bool(parse_rows(feature, show("qos", feature, GLOBAL)))

    def nests() -> bool:
        every = branch(single_keys({"interface": show("interface", view=_ALL_PORTS)}), "interface")
        return any(branch(port, "qos", "roce", "status") for port in every.values())

    show, release = switch.transport.show, switch.release
    for feature in ("congestion-control", "egress-scheduler"):
        name = f"qos {feature} shows its running rows"
        if release.minor < 3:
            yield check(name, NOT_APPLICABLE, f"{release.text} has no such table")
        else:
            yield shown(name, partial(has_rows, feature))
    name = "the RoCE view of all ports nests by port"
    if snapshot["virtual"] or not release.has_view(_ALL_PORTS):
        yield check(name, NOT_APPLICABLE, "it is not used on this release, or the switch is virtual")
    else:
        yield shown(name, nests)
    name, ports = "the interface views hold links and neighbours", snapshot["ports"].values()
    if "ports" in snapshot["errors"] or not any(port["up"] is not None for port in ports):
        yield check(name, FAILED, snapshot["errors"].get("ports", "no port shows the state of its link"))
    elif any(port["neighbors"] for port in ports):
        yield check(name, HELD, "both were read")
    else:
        yield check(name, UNKNOWN, "links were read, and no port shows a neighbour")


def _waiting_revision(switch: Switch, snapshot: Snapshot) -> Iterator[Check]:
    name, waiting = "a waiting revision is listed, and can be read by its id", switch.waiting()
    if switch.revisions() is None:
        yield check(name, NOT_APPLICABLE, "this release lists no revisions, so live values stand for a waiting one")
    elif waiting is None:
        yield check(name, FAILED, f"no revision is in the state {CONFIRM}")
    else:
        try:
            problem = None if from_wire(switch.transport.config(waiting.id)) else "its configuration is empty"
        except FabricError as error:
            problem = str(error)
        yield judged(name, problem, f"{waiting} was read")
    name = "a waiting revision is not saved"
    if snapshot["startup"] is None:
        yield check(name, UNKNOWN, snapshot["errors"].get("startup", "the saved configuration cannot be read"))
    else:
        problem = None if snapshot["startup"]["differences"] else "the saved configuration has its values"
        yield judged(name, problem, "the saved configuration lacks its values")


def _transport(switch: Switch, snapshot: Snapshot, change_id: str, params: Mapping[str, Any]) -> Iterator[Check]:
    name = "QoS applies without a prompt"
    if apply_choices(params)[0]:
        yield check(name, UNKNOWN, "accept_warnings would have answered one")
    else:
        yield check(name, HELD, "prompts are declined, and the revision was applied")
    cli, rest = (
        "nv takes a JSON patch, shows its diff, and leaves --confirm waiting",
        "REST takes a message with the apply",
    )
    if clean(params["transport"]).lower() != "rest":
        yield check(cli, HELD, "the revision was staged that way, and awaits confirmation")
        yield check(rest, NOT_APPLICABLE, "the switch is reached over the CLI")
        return
    yield check(cli, NOT_APPLICABLE, "the switch is reached over REST")
    if change_id in str(switch.transport.show("revision", snapshot["awaiting_confirm"] or "")):
        yield check(rest, HELD, "the revision shows it")
    else:
        yield check(rest, UNKNOWN, "the revision does not show it")


def after_ending(switch: Switch, how: str) -> Check:
    name, revisions = f"{how} ends a waiting revision", switch.revisions()
    if revisions is None:
        return check(name, UNKNOWN, "this release lists no revisions, so only the values show it")
    strange, waiting = sorted({item.state for item in revisions.values()} - set(KNOWN)), switch.waiting()
    if strange and not waiting:
        return check(name, UNKNOWN, f"none waits, but the states {some(strange)} are not known")
    return judged(
        name,
        f"{waiting} still waits" if waiting else None,
        "every state is a known one, and none awaits confirmation",
    )
