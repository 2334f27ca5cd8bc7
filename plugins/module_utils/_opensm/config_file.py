"""opensm.conf: one `key value` a line, where the last of a key's lines counts."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .line_buffer import c_number

SECRET_OPTIONS = ("m_key", "sm_key", "sa_key", "cc_key", "key_mgr_seed")
_LINE = re.compile(r"([ \t]*([^ \t\n#]+))([ \t]*)([^#\n]*?)([ \t\r]*(?:#.*)?\n?)")
# What opensm takes in while it runs. Any other option, those of NVIDIA's build included, is taken to need a restart.
_RELOADABLE = re.compile(
    r"(m|sm|sa)_key\w*|sm_(priority|sl|inactive|assigned_guid)|sminfo_polling_timeout|polling_retry_number"
    r"|sweep_(interval|on_trap)|force_(heavy_sweep|log_flush|link_\w+)|log_(max_size|flags|prefix)|accum_log_file"
    r"|part_enforce|no_partition_enforcement|keep_pkey_indexes|qos(?!_policy_file)\w*|cc_(sw|ca)_\w+|cc_cct"
    r"|congestion_control|max_(wire_smps2?|smps_timeout|msg_fifo_timeout|op_vls|rate_enum)|fdr10|reassign_lids"
    r"|ignore_other_sm|disable_multicast|subnet_timeout|packet_life_time|(leaf_)?vl_stall_count"
    r"|(leaf_)?head_of_queue_lifetime|(local_phy|overrun)_errors_threshold|use_(mfttop|optimized_slvl)"
    r"|port_(profile_switch_nodes|shifting)|scatter_ports|connect_roots|sa_db_dump|exit_on_fatal|honor_guid2lid_file"
    r"|babbling_port_policy|drop_event_subscriptions|(ipoib_mcgroup_creation|mcgroup_join)_validation"
    r"|fsync_high_avail_files|enable_quirks|no_clients_rereg|consolidate_ipv6_snm_req"
)
# A reload is enough for these, but it is not harmless.
HARM_OF_CHANGING = {
    "max_op_vls": "takes down every link whose number of virtual lanes changes",
    "disable_multicast": "can cut off IPoIB",
    "reassign_lids": "can give ports new LIDs",
    "sm_inactive": "can leave the subnet without a master",
    "ignore_other_sm": "can leave the subnet with two masters",
    "sm_key": "leaves the subnet with two masters while their keys differ",
    "m_key": "can lock other managers and tools out of the ports",
    "m_key_protection_level": "can lock other managers and tools out of the ports",
}


def decode(data: bytes | None) -> str:
    """Lossless, so that a comment in another encoding survives an edit."""
    return (data or b"").decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def reloadable(option: str) -> bool:
    return bool(_RELOADABLE.fullmatch(option))


def same_value(one: str | None, other: str | None) -> bool:
    numbers = [c_number(value or "") for value in (one, other)]
    return one == other or (numbers[0][1] and numbers[0] == numbers[1])


def number(options: Mapping[str, str], name: str) -> int:
    """0 for an option that is absent."""
    return c_number(options.get(name, ""))[0]


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def read_options(text: str) -> dict[str, str]:
    options = {}
    for match in filter(None, map(_LINE.fullmatch, _lines(text))):
        value = match[4]
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        options[match[2]] = value[1:-1] if quoted else value
    return options


def edit_options(text: str, wanted: Mapping[str, str | None]) -> str:
    """Set each option in place, or at the end; None comments its lines out. Nothing else changes."""
    lines, current = _lines(text), read_options(text)
    for position, line in enumerate(lines):
        match = _LINE.fullmatch(line)
        if not match or match[2] not in wanted:
            continue
        value = wanted[match[2]]
        if value is None:
            lines[position] = f"# {line}"
        elif not same_value(current[match[2]], value):
            lines[position] = f"{match[1]}{match[3] or ' '}{value}{match[5]}"
    ending = "\r\n" if "\r\n" in text else "\n"
    added = [f"{name} {value}{ending}" for name, value in wanted.items() if value is not None and name not in current]
    if added and lines and not lines[-1].endswith("\n"):
        lines[-1] += ending
    return "".join(lines + added)
