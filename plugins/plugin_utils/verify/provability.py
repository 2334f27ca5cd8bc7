"""Whether a test's path can give the evidence that is asked for, whatever is wrong with its settings. Pure."""

from __future__ import annotations

from typing import NamedTuple

from ..variable_table import TRAFFIC, WIRE
from .tally import Count, Tally
from .trial import Side, Trial


class Gap(NamedTuple):
    fault: str
    detail: str


def gap(trial: Trial, level: str) -> Gap | None:
    """What no change of the profile's settings will mend."""
    if level == TRAFFIC or _can_capture(trial):
        return None
    if level == WIRE:
        advice = "Only ConnectX and Soft-RoCE can be captured, ConnectX with a tcpdump that has verbs support"
        return Gap(
            "no_capture", f"its marking cannot be seen: {why_uncaptured(trial)}. {advice}; else use roce_proof: auto"
        )
    useless = [witness for witness in _needed(trial) if not witness.usable]
    if not useless:
        return None
    blind = [nic for nic in trial.nics if nic.count is Count.BLIND and not trial.queue.usable]
    reasons = "; ".join(dict.fromkeys(map(_why_useless, (*blind, *useless))))
    fault = "busy" if any(witness.busy for witness in useless) else "no_counters"
    advice = "Mend that, or accept roce_proof: traffic"
    return Gap(fault, f"no capture or counter can show its priority: {reasons}. {advice}")


def shared_queues(trial: Trial, level: str) -> list[str]:
    """The nodes that must give RoCE a class of its own before their counters can prove the test."""
    if level in (TRAFFIC, WIRE) or _can_capture(trial):
        return []
    hosts = [side.port.host for side, nic in zip((trial.client, trial.server), trial.nics) if nic.shared]
    return [*hosts, *(trial.switches if trial.queue.shared and trial.queue in _needed(trial) else ())]


def _needed(trial: Trial) -> list[Tally]:
    return [trial.queue if nic.count is Count.BLIND else nic for nic in trial.nics]


def _can_capture(trial: Trial) -> bool:
    if trial.completed:
        return trial.captured
    return all(side.capture.get("sees_roce") for side in (trial.client, trial.server))


def _why_useless(witness: Tally) -> str:
    if witness.count is Count.BLIND:
        return witness.words
    return f"other traffic on {witness.place} is as heavy as the test, so try when it is drained or quiet"


def why_uncaptured(trial: Trial) -> str:
    blind = (
        receiver
        for sender, receiver in trial.ways
        if not (receiver.marks(sender) if trial.completed else receiver.capture.get("sees_roce"))
    )
    return "; ".join(map(_why_blind, blind))


def _why_blind(side: Side) -> str:
    problem = side.seen.get("problem") or side.capture.get("problem")
    if not side.capture.get("interface") or "directions" not in side.capture:
        return f"{side.port.host}: {problem or 'nothing was captured'}"
    empty = f"{side.port.host}: the capture on {side.capture['interface']} holds none of its peer's test packets"
    return f"{empty}, and {problem}" if problem else empty
