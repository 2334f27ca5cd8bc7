"""What a simulated NIC holds, in `machine.netdevs[name]["hw"]`, and what resets it."""

from __future__ import annotations

import copy
import os

from ..machine import Machine, Model

FAMILIES = {"mlx5_core": "mlx5", "bnxt_en": "bnxt", "ice": "ice"}
# The management NIC and virtual functions have pause settings at most.
WITHOUT_DCB = ("igb", None)
PCP, DSCP = 1, 2
FACTORY_DSCP_MAP = "".join(str(dscp // 8) for dscp in range(64))
TOTAL_BUFFER = 262016
CONGESTION_DEFAULTS = {
    "np_cnp_dscp": 48,
    "np_cnp_prio": 6,
    "np_cnp_prio_mode": 1,
    "np_min_time_between_cnps": 4,
    "rp_time_reset": 300,
    "rp_byte_reset": 32767,
    "rp_threshold": 1,
    "rp_ai_rate": 5,
    "rp_hai_rate": 50,
    "rp_max_rate": 0,
    "rp_min_rate": 1,
    "rp_min_dec_fac": 50,
    "rp_gd": 11,
    "rp_dce_tcp_g": 1019,
    "rp_dce_tcp_rtt": 1,
    "rp_initial_alpha_value": 1023,
    "rp_rate_reduce_monitor_period": 4,
    "rp_rate_to_set_on_first_cnp": 0,
    "rp_clamp_tgt_rate": 0,
    "rp_clamp_tgt_rate_ati": 1,
    "np_enable": 255,
    "rp_enable": 255,
}
_BOOLEAN = ("False", "True")
_LLDP_MODES = ("OFF", "MANDATORY", "ALL")
_PER_PORT: dict[str, tuple[int, tuple[str, ...]]] = {
    "LINK_TYPE": (2, ("", "IB", "ETH")),
    "ROCE_CC_PRIO_MASK": (255, ()),
    "CNP_DSCP": (48, ()),
    "CNP_802P_PRIO": (6, ()),
    "QOS_TRUST_STATE": (1, ("TRUST_PORT", "TRUST_PCP", "TRUST_DSCP", "TRUST_DSCP_PCP")),
    "LLDP_NB_RX_MODE": (0, _LLDP_MODES),
    "LLDP_NB_TX_MODE": (0, _LLDP_MODES),
    "LLDP_NB_DCBX": (0, _BOOLEAN),
    "DCBX_WILLING": (1, _BOOLEAN),
}
# Name: the default, and the label of each value.
NV_TABLE = {
    "ROCE_CONTROL": (0, ("DEVICE_DEFAULT", "ROCE_DISABLE", "ROCE_ENABLE")),
    "NUM_OF_VFS": (0, ()),
    "PCI_BUS0_RESTRICT": (0, _BOOLEAN),
    **{f"{name}_P{port}": row for name, row in _PER_PORT.items() for port in (1, 2)},
}
NV_READ_ONLY = ("PCI_BUS0_RESTRICT",)
DOROCE_HOOKS = ("/etc/infiniband/post-start-hook.sh", "/etc/rc.d/rc.local")


def family(link: Model) -> str:
    return FAMILIES.get(link["driver"], "plain")


def has_dcb(link: Model) -> bool:
    return link["driver"] not in WITHOUT_DCB and not link["vf"]


def single_class() -> Model:
    return {"prio_tc": [0] * 8, "tsa": ["ets"] + ["strict"] * 7, "bw": [100] + [0] * 7}


def zeroed_ets() -> Model:
    return {"prio_tc": [0] * 8, "tsa": ["strict"] * 8, "bw": [0] * 8}


def congestion(hw: Model, name: str) -> int:
    return int(hw["cc"].get(name, CONGESTION_DEFAULTS[name]))


def set_congestion(hw: Model, name: str, value: int) -> None:
    """Only what differs from the default is stored, which keeps the models of large fabrics small."""
    hw["cc"].pop(name, None)
    if value != CONGESTION_DEFAULTS[name]:
        hw["cc"][name] = value


def card_of(machine: Machine, pci: str) -> Model | None:
    """The functions of one card share the non-volatile configuration that its first one holds."""
    functions = [link for link in machine.netdevs.values() if (link["pci"] or "")[:-1] == pci[:-1] and "hw" in link]
    cards = [link["hw"]["nv"] for link in sorted(functions, key=lambda link: link["pci"]) if "nv" in link["hw"]]
    return cards[0] if cards else None


def nv_value(card: Model, column: str, name: str) -> int:
    return int(card[column].get(name, NV_TABLE[name][0]))


def repartition(hw: Model) -> None:
    """Until software sets the buffers, the firmware gives the lossless priorities one of their own."""
    # `foreign_buffers` are those of a copied card, whose rule and total are not known.
    if not (hw["manual_buffers"] or hw.get("foreign_buffers")):
        hw["buffers"] = {
            "prio": [int(priority in hw["pfc"]) for priority in range(8)],
            "size": ([130944, 130944] if hw["pfc"] else [TOTAL_BUFFER, 0]) + [0] * 6,
        }


def show_roce(machine: Machine, link: Model) -> None:
    """mlx5 keeps its RDMA device and loses the GID table; ice loses the device."""
    hw = link["hw"]
    for name, device in machine.model["rdma"].items():
        if device["pci"] != link["pci"]:
            continue
        if family(link) == "ice":
            machine.register(name)
            device.update(present=hw["roce"] or hw["iwarp"], iwarp=hw["iwarp"])
        for port in device["ports"].values():
            if family(link) == "mlx5":
                port["gid_table_size"] = (port["gid_table_size"] or 255) if hw["roce"] else 0
            if not hw["roce"]:
                port["gids"] = {}
            elif port["gids"] == {}:
                port["gids"] = None


def run_doroce(link: Model) -> None:
    """What doRoCE.sh does through the registers, unknown to the driver."""
    hw = link["hw"]
    hw.update(trust=DSCP, pfc=[3], pause=[False, False])
    hw["accl"].update(roce_adp_retrans_en=1, roce_tx_window_en=1, roce_slow_restart_en=1)
    repartition(hw)


def run_niccli(link: Model) -> None:
    """What Broadcom's set-up script does through the firmware, unknown to bnxt_en."""
    ets = {"prio_tc": [0, 0, 0, 1, 0, 0, 0, 2], "tsa": ["ets"] * 2 + ["strict"] * 6, "bw": [50, 50] + [0] * 6}
    link["hw"].update(ets=ets, pfc=[3], pause=[False, False], unseen=["ets", "pfc"])


def _has_doroce_hook(machine: Machine) -> bool:
    for path in (machine.disk + hook for hook in DOROCE_HOOKS):
        if os.path.exists(path):
            with open(path, encoding="utf-8") as stream:
                if any("doRoCE" in line.partition("#")[0] for line in stream):
                    return True
    return False


def _reset_mlx5(machine: Machine, link: Model, old: Model, event: str) -> None:
    hw = link["hw"]
    hw.update(dcbx=["cee", "host", "ieee"], delay=7, manual_buffers=False, traffic_class=None, cc={})
    hw["ets"] = {"prio_tc": [1, 0, 2, 3, 4, 5, 6, 7], "tsa": ["vendor"] * 8, "bw": [0] * 8}
    repartition(hw)
    if link["vf"]:
        hw["roce"] = hw["roce_staged"] = old.get("roce_staged", True) or event != "reload"
        return
    hw["nv"] = old.get("nv", {"current": {}, "next": {}})
    card = card_of(machine, link["pci"]) or hw["nv"]
    suffix = f"_P{min(int(link['pci'][-1]), 1) + 1}"
    if event == "reload":
        # The firmware keeps running, and the driver reads these back from it.
        hw.update({key: old[key] for key in ("trust", "map", "accl")}, roce=old["roce_staged"])
    else:
        card["current"] = dict(card["next"])
        hw["accl"] = {"roce_adp_retrans_en": 1, "roce_tx_window_en": 0, "roce_slow_restart_en": 1}
        hw.update(trust=nv_value(card, "current", f"QOS_TRUST_STATE{suffix}"), map=FACTORY_DSCP_MAP)
        hw["roce"] = nv_value(card, "current", "ROCE_CONTROL") != 1
    hw["roce_staged"] = hw["roce"]
    hw["app"] = [[dscp, int(priority)] for dscp, priority in enumerate(hw["map"])] if hw["trust"] == DSCP else []
    from_nv = {"np_cnp_dscp": "CNP_DSCP", "np_cnp_prio": "CNP_802P_PRIO"}
    for name, nv_name in {**from_nv, "np_enable": "ROCE_CC_PRIO_MASK", "rp_enable": "ROCE_CC_PRIO_MASK"}.items():
        set_congestion(hw, name, nv_value(card, "current", nv_name + suffix))
    if event != "create" and _has_doroce_hook(machine):
        run_doroce(link)


def reset(machine: Machine, name: str, event: str) -> None:
    """Whatever may be lost in a reload is lost here."""
    link = machine.netdevs[name]
    old = link.get("hw", {})
    hw = link["hw"] = {"pause": [True, True]}
    if has_dcb(link):
        hw.update(app=[], pfc=[], delay=0, dcbx=["host", "ieee"], ets=single_class())
    if family(link) == "mlx5":
        hw.setdefault("pfc", [])
        _reset_mlx5(machine, link, old, event)
    elif family(link) == "bnxt" and has_dcb(link):
        marks = {"ecn_enable": 1, "roce_prio": 3, "roce_dscp": 26, "cnp_prio": 7, "cnp_dscp": 48}
        # `interface` is configfs for Broadcom's driver, debugfs for a later kernel's, or none.
        hw.update(app=[[26, 3], [48, 7]], cc=marks, staged=dict(marks), ets_written=False, directories=[])
        hw.update(interface=old.get("interface", "configfs"), nvram_agent=old.get("nvram_agent", False))
        hw["ets"] = zeroed_ets()
        if link.get("service_profiles"):
            # With such firmware, bnxt_re leaves the DSCP table to the operator.
            hw["app"] = []
        hw["dcbx"] = ["ieee", "lld_managed"] if hw["nvram_agent"] else ["host", "ieee"]
    elif family(link) == "ice":
        hw.update(roce=True, iwarp=False, dcqcn=0, directories=[], interface=old.get("interface", "none"))
        # The card remembers who runs LLDP.
        hw["dcbx"] = old.get("dcbx", ["host", "ieee"])
    elif has_dcb(link):
        hw["ets"] = {"prio_tc": list(range(8)), "tsa": ["strict"] * 8, "bw": [0] * 8}
        hw["buffers"] = {"prio": [0] * 8, "size": [TOTAL_BUFFER] + [0] * 7}
    if "roce" in hw and hw["roce"] != old.get("roce", True):
        show_roce(machine, link)


def comparable(hw: Model) -> Model:
    """The state without what has no effect on traffic or on any reading, and cannot be put back.

    That is mlx5's DSCP map while the port trusts PCP, and whether bnxt_en has ever been given ETS values.
    """
    state = copy.deepcopy(hw)
    state.pop("ets_written", None)
    if state.get("trust") == PCP and not state["app"]:
        del state["map"]
    return state
