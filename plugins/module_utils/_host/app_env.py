"""The traffic class, and on request the GID index, in NCCL's and UCX's own files."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._change.files import File, file_bytes, file_value, parent_wants
from .._change.setting import Want
from .._errors import FabricError, InvalidInput, Refused
from .._io import System
from .._profile import resolve_tos
from .._values import clean, to_choice, to_int, to_list
from .app_files import NCCL_CLASS, NCCL_CONF, NCCL_PIN, UCX_CLASS, UCX_CONF, edit_values
from .applications import read_applications
from .gid_choice import choose_gid
from .gids import read_gids
from .ports import Port, select_ports

APPLICATIONS = ("nccl", "ucx")
ABSENT = "absent"
# From this release NCCL finds each device's GID by itself.
_CHOOSES_ITS_GID = (2, 21)
Variables = dict[str, dict[str, Any]]


def parse_applications(value: object, name: str = "applications") -> list[str]:
    return [to_choice(item, name, APPLICATIONS) for item in to_list(APPLICATIONS if value is None else value)]


def class_variables(applications: Sequence[str], tos: int | None) -> Variables:
    """Each application's variables. A ToS of None removes them."""
    names = {"nccl": NCCL_CLASS, "ucx": UCX_CLASS}
    return {application: {names[application]: None if tos is None else str(tos)} for application in applications}


def resolve_pin(
    system: System, ports: Sequence[Port], wanted: object, subnets: Sequence[str] = (), version: int = 2
) -> str | None:
    """The text for NCCL_IB_GID_INDEX, or None to remove it. One index has to suit every port."""
    word = clean(wanted).lower()
    if word == ABSENT:
        return None
    index = None if word == "auto" else to_int(wanted, "gid_index (a number, auto or absent)", 0, 65535)
    chosen = {}
    for port in ports:
        table = [entry for entry in read_gids(system, port) if index in (None, entry["index"])]
        try:
            if index is not None and not table:
                raise FabricError(f"slot {index} is empty")
            entry = choose_gid(table, subnet=list(subnets), version=version)
            if entry["gid"].startswith("fe80"):
                raise FabricError(f"index {entry['index']} holds only the link-local {entry['address']}")
        except FabricError as error:
            raise Refused(f"gid_index: {wanted} does not suit {port.target}: {error}. Nothing was changed") from None
        chosen[port.target] = entry["index"]
    if len(set(chosen.values())) > 1:
        found = ", ".join(f"{number} on {target}" for target, number in chosen.items())
        raise Refused(f"gid_index: no one index suits every port ({found}); use NCCL 2.21 or later, with no pin")
    return str(next(iter(chosen.values())))


def app_env_wants(system: System, variables: Variables, paths: Mapping[str, str] | None = None) -> list[Want]:
    wants = []
    for application, values in variables.items():
        path = (paths or {}).get(application) or {"nccl": NCCL_CONF, "ucx": UCX_CONF}[application]
        if not path.startswith("/"):
            raise InvalidInput(f"{application}_file: {path!r} is not an absolute path; give one")
        current = File(system).read(path)
        text = file_bytes(current).decode("utf-8", "surrogateescape") if current else ""
        if "\0" in text or re.search("\r[^\r\n]", text):
            raise InvalidInput(
                f"{application.upper()} cannot read {path}, which is UTF-16 or ends its lines with a lone carriage "
                "return; save it as UTF-8 with Unix line ends. Nothing was changed"
            )
        edited = edit_values(application, text, values)
        if edited or current:
            wants += parent_wants(system, path)
            wants.append(Want(File.name, path, file_value(edited.encode("utf-8", "surrogateescape"))))
    return wants


def app_env_warnings(system: System, variables: Variables, written: Collection[str] = ()) -> list[str]:
    """Where the files will not have the effect that one expects. `written` names any besides the system's."""
    warnings = []
    in_effect = read_applications(system)
    for application, values in variables.items():
        for name, value in values.items():
            found = in_effect[application]["values"].get(name)
            if found and found["source"] not in (NCCL_CONF, UCX_CONF, *written) and found["value"] != value:
                warnings.append(f"{name}={found['value']} in {found['source']} outranks the system's file")
    version = in_effect["nccl"]["version"]
    if version and NCCL_PIN in variables.get("nccl", {}):
        pinning = variables["nccl"][NCCL_PIN] is not None
        chooses = tuple(map(int, version.split(".")[:2])) >= _CHOOSES_ITS_GID
        if pinning and chooses:
            warnings.append(f"NCCL {version} chooses its own GID, and a pinned index goes stale when addresses change")
        elif not pinning and not chooses:
            warnings.append(f"without a pin, NCCL {version} uses GID index 0; upgrade to 2.21, or set gid_index: auto")
    return warnings


def requested_variables(system: System, params: Mapping[str, Any]) -> Variables:
    """What the roce_app_env module's options ask for."""
    applications = parse_applications(params["applications"])
    marking, pin = (params["tos"], params["dscp"]) != (None, None), params["gid_index"]
    if params["state"] == ABSENT:
        if marking or pin is not None:
            raise InvalidInput("state: absent removes the traffic class and the pin; leave out tos, dscp and gid_index")
        variables, pin = class_variables(applications, None), ABSENT if "nccl" in applications else None
    elif marking:
        variables = class_variables(applications, resolve_tos(params["tos"], params["dscp"]))
    elif pin is None:
        raise InvalidInput("there is nothing to set; give tos, dscp or gid_index")
    else:
        variables = {}
    if pin is not None:
        if "nccl" not in applications:
            raise InvalidInput("gid_index is for NCCL; add nccl to applications, or leave it out")
        ports = [] if clean(pin).lower() == ABSENT else select_ports(system, params["devices"] or ["all"])
        variables.setdefault("nccl", {})[NCCL_PIN] = resolve_pin(system, ports, pin, to_list(params["subnets"]))
    return variables
