"""Whether today's settings will last."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Host, Nic, Node, Switch
from ..rule import HOST, INFO, NIC, SWITCH, WARNING, Hit, RuleSet

RIVALS = RuleSet()
RULES = RuleSet()


@RIVALS.add(
    "lldpad",
    WARNING,
    HOST,
    "lldpad competes for the NIC",
    "Stop and disable lldpad; lldpd only listens.",
    "services.lldpad",
)
def lldpad(host: Host) -> Iterator[Hit]:
    """It may overwrite PFC, ETS and the DSCP map with its own values or the switch's."""
    if host.ports and host.part("services")["lldpad"]:
        yield Hit("lldpad is running, and may overwrite the NIC's QoS")


@RIVALS.add(
    "firmware-dcbx",
    WARNING,
    NIC,
    "Firmware DCBX competes for the NIC",
    "Set `dcbx: host` with `nic_qos`, and turn LLDP_NB_DCBX off with `nic_firmware`.",
    setting="nic.dcbx",
)
def firmware_dcbx(nic: Nic) -> Iterator[Hit]:
    """The firmware owns DCBX, or is set to negotiate it, and may replace the host's settings with the switch's."""
    dcbx = nic.part("dcbx")
    negotiates = ((nic.facts.get("firmware") or {}).get("LLDP_NB_DCBX") or {}).get("current")
    if dcbx and dcbx["owner"] == "firmware":
        yield Hit("The firmware owns DCBX, and may overwrite the NIC's QoS", dict(dcbx))
    elif negotiates:
        yield Hit("LLDP_NB_DCBX is on, so the firmware takes DCBX over at the next driver load", {}, "nic.firmware")


@RIVALS.add(
    "doroce",
    WARNING,
    HOST,
    "doRoCE competes for the NIC",
    "Set `adopt_doroce` in `roce_host_settings`, and run a change window.",
    setting="doroce",
)
def doroce(host: Host) -> Iterator[Hit]:
    """A boot file starts doRoCE.sh, which sets its own ToS, trust and PFC and pins GID index 3."""
    if hooks := host.part("doroce")["hooks"]:
        paths = sorted({hook["path"] for hook in hooks})
        yield Hit("doRoCE runs at boot, and overwrites the NIC's settings", {"hooks": hooks}, detail=", ".join(paths))


@RIVALS.add(
    "vendor-script",
    WARNING,
    NIC,
    "The vendor's set-up script competes for the NIC",
    "Mask its udev rule with an empty file of the same name in /etc/udev/rules.d, once the profile is persisted.",
    setting="nic.vendor_script",
)
def vendor_script(nic: Nic) -> Iterator[Hit]:
    """Broadcom's bnxt_re_conf package rewrites PFC, ETS and the DSCP map whenever the RDMA device appears."""
    if path := nic.facts.get("vendor_script"):
        yield Hit("A udev rule of the vendor's rewrites the NIC's QoS", {"path": path}, detail=str(path))


def _while_open(node: Node) -> str | None:
    """Persistence is a change's last step, so a difference is expected until then."""
    return INFO if node.file.get("open_change") else None


@RULES.add(
    "host-boot-differs",
    WARNING,
    HOST,
    "A host will boot with other settings",
    "Run a change window, or the `roce_host` role, which sets both; `rdmaops apply` returns to the persisted values.",
)
def host_boot_differs(host: Host) -> Iterator[Hit]:
    """A running value differs from the persisted one, or the units that apply those are broken. A host that runs the
    profile's ToS with nothing persisted gets a note, since another tool may restore it."""
    persisted, severity = host.part("persisted"), _while_open(host.node)
    for row in persisted["values"]:
        if row["same"] is False:
            evidence = {"running": row["running"], "next_boot": row["value"]}
            summary = f"The running {row['setting']} differs from the one that the next boot applies"
            yield Hit(summary, evidence, str(row["setting"]), severity=severity, targets=[row["target"]])
    if persisted["values"] and not persisted["installed"]:
        yield Hit("Values are persisted, but what applies them at boot is missing", {}, "persisted", severity=severity)
    if persisted["failed_units"]:
        fix = "Read `journalctl -u 'rdmaops-apply*'`, remove the cause, and run `rdmaops apply`."
        yield Hit("Applying the persisted values failed", {"units": persisted["failed_units"]}, "persisted", fix=fix)
    marked = any((port.facts.get("cm") or {}).get("tos") for port in host.ports)
    if marked and not persisted["values"]:
        summary = "Nothing is persisted: the next boot loses these settings, unless another tool restores them"
        yield Hit(summary, {}, "persisted", fix="Run the `roce_persist` module.", severity=INFO)


@RULES.add(
    "firmware-pending",
    WARNING,
    NIC,
    "A NIC's firmware will boot with other settings",
    "Reboot the host, or set the value back with `nic_firmware`.",
    setting="nic.firmware",
)
def firmware_pending(nic: Nic) -> Iterator[Hit]:
    """A RoCE value's Next Boot differs from its Current."""
    for row in (nic.part("firmware") or {}).values():
        if row["current"] is not None and row["current"] != row["next_boot"]:
            yield Hit(f"{row['name']} is {row['current']} now, and {row['next_boot']} at the next boot", dict(row))


@RULES.add(
    "switch-boot-differs",
    WARNING,
    SWITCH,
    "A switch will boot with other settings",
    "Save the running configuration if it is right.",
    setting="startup",
)
def switch_boot_differs(switch: Switch) -> Iterator[Hit]:
    """Its QoS or MTU configuration is not saved, or a revision awaits confirmation and will be rolled back."""
    severity = _while_open(switch.node)
    if revision := switch.facts.get("awaiting_confirm"):
        fix = "Let its change window finish, or confirm or reject the revision."
        yield Hit(
            "A revision awaits confirmation, and will roll back", {"revision": revision}, fix=fix, severity=severity
        )
    elif differences := switch.part("startup")["differences"]:
        summary = "The running QoS configuration differs from the one that the next boot loads"
        fix = f"Run `{switch.dialect.save_command}` if the running configuration is right."
        detail = str(differences[0]["target"])
        yield Hit(summary, {"differences": differences[:20]}, detail=detail, fix=fix, severity=severity)
