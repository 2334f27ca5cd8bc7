"""Congestion control and the traffic class in sysfs, debugfs and configfs. `model["lockdown"]` is Secure Boot."""

from __future__ import annotations

import errno
import re
from collections.abc import Callable, Iterator
from functools import partial

from ..kernel import bond_of
from ..machine import Machine, Model
from ..tree import Attribute, Entry, Folder, refusal
from .hardware import CONGESTION_DEFAULTS, congestion, family, set_congestion

_MASKS = {
    "np_cnp_dscp": 63,
    "np_cnp_prio": 7,
    "np_cnp_prio_mode": 1,
    "rp_clamp_tgt_rate": 1,
    "rp_clamp_tgt_rate_ati": 1,
}
_RPG = ("time_reset", "byte_reset", "threshold", "ai_rate", "hai_rate", "max_rate", "min_rate", "min_dec_fac", "gd")
_PLAIN_RP = (
    "dce_tcp_g",
    "dce_tcp_rtt",
    "initial_alpha_value",
    "rate_reduce_monitor_period",
    "rate_to_set_on_first_cnp",
)
_BNXT_DEBUGFS = {
    "enable_cc": "ecn_enable",
    "tos_dscp": "roce_dscp",
    "alt_vlan_dscp": "cnp_dscp",
    "alt_vlan_pcp": "cnp_prio",
}
_Directory = dict[str, Entry]


def _decimal(text: str) -> int:
    if not text.strip().isdigit():
        raise refusal(errno.EINVAL)
    return int(text)


def _masked(hw: Model, name: str) -> Attribute:
    """Values are masked, never checked."""
    return Attribute(
        lambda: congestion(hw, name),
        lambda text: set_congestion(hw, name, _decimal(text) & _MASKS.get(name, 2**32 - 1)),
    )


def _enable_bit(machine: Machine, hw: Model, name: str, priority: int) -> Attribute:
    def write(text: str) -> None:
        set_congestion(hw, name, congestion(hw, name) & ~(1 << priority) | (_decimal(text) & 1) << priority)

    silent = machine.model.get("firmware_queries_fail")
    return Attribute(lambda: "" if silent else congestion(hw, name) >> priority & 1, write)


def _ofed_ecn(machine: Machine, hw: Model) -> _Directory:
    notification = {
        "cnp_dscp": "cnp_dscp",
        "cnp_802p_prio": "cnp_prio",
        "min_time_between_cnps": "min_time_between_cnps",
    }
    reaction = {
        **{f"rpg_{name}": name for name in _RPG},
        **{name: name for name in (*_PLAIN_RP, "clamp_tgt_rate")},
        "clamp_tgt_rate_after_time_inc": "clamp_tgt_rate_ati",
    }
    return {
        f"roce_{side}": {
            "enable": {str(priority): _enable_bit(machine, hw, f"{side}_enable", priority) for priority in range(8)},
            **{file: _masked(hw, f"{side}_{name}") for file, name in files.items()},
        }
        for side, files in (("np", notification), ("rp", reaction))
    }


def _locked(*text: str) -> None:
    raise refusal(errno.EPERM)


def _mlx5_debugfs(machine: Machine, hw: Model) -> _Directory:
    def set_priority(text: str) -> None:
        set_congestion(hw, "np_cnp_prio", _decimal(text) & 7)
        set_congestion(hw, "np_cnp_prio_mode", 0)

    files: _Directory = {name: _masked(hw, name) for name in CONGESTION_DEFAULTS if not name.endswith("_enable")}
    files["np_cnp_prio"] = Attribute(lambda: congestion(hw, "np_cnp_prio"), set_priority)
    return dict.fromkeys(files, Attribute(_locked, _locked)) if machine.model.get("lockdown") else files


def _traffic_class(hw: Model) -> Attribute:
    def read() -> str:
        forced = [] if hw["traffic_class"] is None else [f"Global tclass={hw['traffic_class']}"]
        return "\n".join([*forced, *hw.get("traffic_class_rules", [])])

    def write(text: str) -> None:
        match = re.fullmatch(r"(?:tclass=)?(-?[0-9]+)\n?", text)
        if not match or int(match[1]) > 255:
            raise refusal(errno.EINVAL)
        hw["traffic_class"] = None if int(match[1]) < 0 else int(match[1])

    return Attribute(read, write)


def _bnxt_priority(link: Model, traffic: str) -> int | None:
    """With service profile types, the highest priority in RoCE's class 1 or the CNPs' class 2."""
    if not link.get("service_profiles"):
        return int(link["hw"]["cc"][f"{traffic}_prio"])
    number, classes = {"roce": 1, "cnp": 2}[traffic], link["hw"]["ets"]["prio_tc"]
    return max((priority for priority in range(8) if classes[priority] == number), default=None)


def _bnxt_report(link: Model) -> str:
    marks = link["hw"]["cc"]
    lines = [f"ecn status (ecn_enable)\t\t\t\t\t: {'Enabled' if marks['ecn_enable'] else 'Disabled'}"]
    lines.append("ecn marking (ecn_marking)\t\t\t\t: ECT(1)")
    for traffic in ("roce", "cnp") if marks["ecn_enable"] else ("roce",):
        if (priority := _bnxt_priority(link, traffic)) is not None:
            shown = {"prio": priority, "dscp": marks[f"{traffic}_dscp"]}
            lines += [f"{traffic} {mark} ({traffic}_{mark})\t\t\t\t\t: {value}" for mark, value in shown.items()]
    return "\n".join(lines)


def _bnxt_configfs(link: Model) -> _Directory:
    hw = link["hw"]

    def stage(name: str, text: str) -> None:
        traffic, _underscore, mark = name.partition("_")
        if int(text, 16) > (63 if mark == "dscp" else 7):
            raise refusal(errno.EINVAL)
        if link.get("service_profiles") and (
            mark == "prio" or (mark == "dscp" and [int(text, 16), _bnxt_priority(link, traffic) or 0] not in hw["app"])
        ):
            raise refusal(errno.EINVAL)
        hw["staged"][name] = int(text, 16)

    def apply(text: str) -> None:
        mapped = [entry[0] for entry in hw["app"]]
        if any(hw["staged"][name] not in (hw["cc"][name], *mapped) for name in ("roce_dscp", "cnp_dscp")):
            raise refusal(errno.EINVAL)
        hw["cc"] = dict(hw["staged"])

    def echo(name: str) -> str:
        return hex(hw["staged"][name])

    files: _Directory = {name: Attribute(partial(echo, name), partial(stage, name)) for name in hw["cc"]}
    return {"ports": {"1": {"cc": {**files, "apply": Attribute(partial(_bnxt_report, link), apply)}}}}


def _stored(values: Model, name: str) -> Attribute:
    return Attribute(lambda: values[name], lambda text: values.update({name: _decimal(text)}))


def _bnxt_debugfs(hw: Model) -> _Directory:
    return {file: _stored(hw["cc"], name) for file, name in _BNXT_DEBUGFS.items()}


def _configfs(devices: dict[str, Model], contents: Callable[[Model], _Directory]) -> Folder:
    def mkdir(name: str) -> None:
        if name not in devices:
            raise refusal(errno.EINVAL)
        devices[name]["hw"]["directories"].append(name)

    return Folder(
        lambda: {name: contents(link) for name, link in devices.items() if name in link["hw"]["directories"]},
        mkdir,
        lambda name: devices[name]["hw"]["directories"].remove(name),
    )


def _bond_member(machine: Machine, name: str, bond: Model) -> _Directory:
    """A bond's `lacp_seconds` is how long LACP takes once a member has its carrier. Without it, there is no LACP."""

    def port_state() -> int | str:
        if "lacp_seconds" not in bond:
            return "N/A"
        agreed = machine.now() >= machine.netdevs[name]["carrier_at"] + bond["lacp_seconds"]
        return 61 if machine.has_carrier(name) and agreed else 5

    return {
        "mii_status": Attribute(lambda: "up" if machine.has_carrier(name) else "down"),
        **dict.fromkeys(("ad_actor_oper_port_state", "ad_partner_oper_port_state"), Attribute(port_state)),
    }


def files(machine: Machine) -> Iterator[tuple[str, Entry]]:
    if machine.model.get("lockdown"):
        yield "/sys/kernel/security/lockdown", "none [integrity] confidentiality"
    by_pci = {device["pci"]: name for name, device in machine.devices.items()}
    in_configfs: dict[str, dict[str, Model]] = {"bnxt": {}, "ice": {}}
    for name, link in machine.netdevs.items():
        hw, device, kind = link.get("hw", {}), by_pci.get(link["pci"]), family(link)
        if hw and (bond := bond_of(machine, name)):
            yield f"/sys/class/net/{name}/bonding_slave", _bond_member(machine, name, machine.netdevs[bond])
        if hw and kind == "mlx5" and machine.model["ofed"] and not link["vf"]:
            yield f"/sys/class/net/{name}/ecn", Folder(partial(_ofed_ecn, machine, hw))
        # The rest belongs to the RDMA device. A hardware bond has one, on its first member.
        if not (hw and device):
            continue
        if kind == "mlx5" and machine.model["ofed"]:
            yield f"/sys/class/infiniband/{device}/tc/1/traffic_class", _traffic_class(hw)
        if kind == "mlx5" and not link["vf"] and hw["roce"]:
            yield f"/sys/kernel/debug/mlx5/{link['pci']}/cc_params", Folder(partial(_mlx5_debugfs, machine, hw))
        if hw.get("interface") == "debugfs":
            yield f"/sys/kernel/debug/bnxt_re/{link['pci']}/cc_config", Folder(partial(_bnxt_debugfs, hw))
        if hw.get("interface") == "configfs":
            in_configfs[kind][device] = link
            if kind == "bnxt" and machine.model.get("debugfs_mounted", True):
                flag = f"\tfw_service_prof_type_sup : {int(link.get('service_profiles', False))}"
                yield f"/sys/kernel/debug/bnxt_re/{device}/info", f"bnxt_re debug info:\n{flag}"
    if in_configfs["bnxt"]:
        yield "/sys/kernel/config/bnxt_re", _configfs(in_configfs["bnxt"], _bnxt_configfs)
    if in_configfs["ice"]:
        yield (
            "/sys/kernel/config/irdma",
            _configfs(in_configfs["ice"], lambda link: {"roce_dcqcn_enable": _stored(link["hw"], "dcqcn")}),
        )
