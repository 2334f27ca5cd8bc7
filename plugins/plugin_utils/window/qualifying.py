"""The moves of a qualification: a spare pair and its switches try everything, and keep nothing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...module_utils._qualify.switch import short_name
from ...module_utils._values import some
from ..documents import Gate
from ..inventory import GROUPS, HOST, SWITCH
from . import gates, proof
from .clock import read_clock
from .orders import Order, Step
from .plan_gates import lacking_consent
from .run import Qualification
from .site import Site

PAIR = 2
STEPS = (Step.INSPECT, Step.ARM, Step.TRY, Step.PUT_BACK)


def found(run: Qualification, node: str, step: Step = Step.INSPECT) -> dict[str, Any]:
    """What the node's module returned, even if it failed."""
    recording = run.members[node].outcome(step).get("recording")
    return recording["result"] if recording else {}


def lasting(run: Qualification, node: str) -> dict[str, str]:
    """By value, what the profile's own irreversible write leaves behind."""
    steps = (step for step in found(run, node).get("plan", []) if step["irreversible"])
    return {f"{step['setting']} on {step['target']}": step["reason"] for step in steps}


def _order(run: Qualification, step: Step, nodes: Iterable[str], title: str) -> Order:
    modules = {}
    for node in nodes:
        options = {"start": found(run, node).get("start", {}), "lasting": list(lasting(run, node))}
        if run.members[node].kind == SWITCH:
            options["peers"] = [found(run, host).get("hostname", host) for host in run.of_kind(HOST)]
        modules[node] = {step.value: options}
    return Order(step, list(modules), title, modules=modules)


def inspect(run: Qualification, site: Site) -> Order:
    return _order(run, Step.INSPECT, run.batch, "Read the nodes")


def admit(run: Qualification, site: Site) -> None:
    run.halts += run.blame(Step.INSPECT, run.members)
    if run.halts:
        return
    writes = {node: found(run, node)["plan"] for node in run.members}
    lacking = lacking_consent(writes, lambda node: run.variables_of(node, site))
    # Later trials depend on earlier ones, so the plan cannot show every write that interrupts traffic.
    quiet = [node for node in run.members if not run.variables_of(node, site)["roce_allow_disruption"]]
    if quiet and not any("roce_allow_disruption" in text for text in lacking):
        lacking.append(f"the trials interrupt traffic on {some(quiet)}: set roce_allow_disruption")
    checked = [_cabling_gate(run, site), gates.gate("consent", ". ".join(lacking) or None, "none is lacking")]
    run.gates += checked
    for node, steps in writes.items():
        site.say([f"{node}: to be tried: {some(dict.fromkeys(map(_label, steps)), 50)}"])
    site.say(gates.gate_lines(checked))
    run.halts += [] if run.check_mode else gates.failures(checked)
    run.admitted = not run.halts


def _label(step: dict[str, Any]) -> str:
    return f"{step['setting']} on {step['target']}{' (irreversible)' * step['irreversible']}"


def _cabling_gate(run: Qualification, site: Site) -> Gate:
    """The trials move a switch's lossless class, under every host that it serves."""

    def names(node: str) -> set[str]:
        own = found(run, node).get("hostname") if node in run.members else None
        return {short_name(name) for name in (node, own) if name}

    def sees(node: str, other: str) -> bool:
        declared = [peer.rpartition(":")[0] for peer in run.variables_of(node, site)["roce_links"].values()]
        seen = found(run, node)["neighbours"] if node in run.members else []
        return not names(other).isdisjoint(map(short_name, (*declared, *seen)))

    def cabled(host: str, switch: str) -> bool:
        return sees(host, switch) or sees(switch, host)

    hosts, switches = run.of_kind(HOST), run.of_kind(SWITCH)
    outside = [host for host in site.groups.get(GROUPS[HOST], ()) if host not in run.members]
    strangers = [switch for switch in switches if not any(cabled(host, switch) for host in hosts)]
    if strangers and (len(switches) > 1 or any(found(run, node)["neighbours"] for node in hosts)):
        problem = (
            f"neither LLDP nor roce_links shows a cable from the pair to {some(strangers)}; "
            "leave that out with --limit, or declare the cable in roce_links"
        )
        return gates.gate("cabling", problem, "")
    served = [host for host in outside if any(switch in strangers or cabled(host, switch) for switch in switches)]
    if served and not run.variables["roce_hosts_drained"]:
        problem = (
            f"{some(switches)} may also serve {some(served)}, which the trials would leave lossy; leave the switch "
            "out with --limit, or drain those hosts and set roce_hosts_drained"
        )
        return gates.gate("cabling", problem, "")
    if strangers:
        return gates.unknown_gate("cabling", f"nothing shows whether {some(strangers)} serves the pair", stops=False)
    return gates.gate("cabling", None, "no switch of this run serves another host of the inventory that is at work")


def arm(run: Qualification, site: Site) -> Order | None:
    """The timer comes first, with one mild write, because all else relies on it."""
    run.deadline = read_clock(run.variables).deadline(site.now())
    if run.deadline <= site.now():
        run.halts.append("the window closed during the pre-flight; book a longer one")
        return None
    site.say([f"If this run is lost, each node undoes its writes by itself, by {run.restores_at(SWITCH)}."])
    return _order(run, Step.ARM, run.members, "Leave one write to each node's timer")


def _judge(run: Qualification, step: Step) -> None:
    """One node's fault does not end the trials of the others. Losing a node does."""
    run.blame(step, run.members)
    run.halts += [its.outcome(step)["msg"] for its in run.members.values() if its.outcome(step).get("lost")]


def try_switches(run: Qualification, site: Site) -> Order | None:
    _judge(run, Step.ARM)
    nodes = [] if run.halts else run.healthy(run.of_kind(SWITCH))
    return _order(run, Step.TRY, nodes, "Try each write on the switches")


def try_hosts(run: Qualification, site: Site) -> Order | None:
    _judge(run, Step.TRY)
    nodes = [] if run.halts else run.healthy(run.of_kind(HOST))
    return _order(run, Step.TRY, nodes, "Try each write on the hosts")


def send_traffic(run: Qualification, site: Site) -> Order | None:
    _judge(run, Step.TRY)
    hosts = run.of_kind(HOST)
    without = [node for node in run.members if not found(run, node, Step.TRY).get("has_profile")]
    if without:
        run.why_no_traffic = f"{some(without)} did not take the profile"
    elif len(hosts) < PAIR:
        run.why_no_traffic = "that takes two hosts"
    elif not run.needs_traffic:
        run.why_no_traffic = "roce_proof is readback"
    else:
        run.why_no_traffic = ""
        return proof.traffic_order(run, site, hosts, proof.FINAL, "Send traffic between the pair")
    return None


def written(run: Qualification) -> list[str]:
    return [node for node, member in run.members.items() if Step.ARM in member.outcomes]


def undo_batches(run: Qualification) -> list[list[str]]:
    return [run.of_kind(kind, written(run)) for kind in (HOST, SWITCH)]


def put_back(run: Qualification, site: Site) -> Order:
    return _order(run, Step.PUT_BACK, run.batch, "Put everything back, and compare with the start")
