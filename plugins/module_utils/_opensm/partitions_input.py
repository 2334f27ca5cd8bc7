"""Partitions as users give them. Whatever passes here can be written without any escaping."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._errors import InvalidInput
from .._values import clean, to_bool, to_choice, to_int, to_list, to_mapping
from .model import (
    ALL,
    ALL_VCAS,
    BOTH,
    DEFAULT_PKEY,
    FULL,
    GROUP_FLAGS,
    KEYWORDS,
    LIMITED,
    SELF,
    Member,
    Partition,
    guid_text,
    pkey_text,
)
from .partitions_reader import LONGEST_NAME, multicast_gid

MAX_MEMBERS = 100_000
MEMBERSHIPS = (LIMITED, FULL, BOTH)
# `warnings` is there so that the filter's result can be passed on as it is.
_KEYS = ("name", "pkey", "ipoib", "indx0", *GROUP_FLAGS, "mgids", *MEMBERSHIPS, "members", "warnings")
_NAME = re.compile(r"[A-Za-z0-9_]([A-Za-z0-9_. +-]*[A-Za-z0-9_.+-])?")
_MTU_CODES = {256: 1, 512: 2, 1024: 3, 2048: 4, 4096: 5}
_FLAG_RANGES = {"rate": (2, 63), "sl": (0, 15), "q_key": (0, 2**32 - 1), "tclass": (0, 255), "flow_label": (0, 0xFFFFF)}
_HEX_GUID = re.compile(r"0x[0-9a-f]{1,16}|[0-9a-f]{4}(:[0-9a-f]{4}){3}|[0-9a-f]{2}(:[0-9a-f]{2}){7}")


def parse_member(value: object) -> str | None:
    """A keyword or a `guid_text`; None for anything else."""
    text = clean(value).lower()
    if text.upper() in KEYWORDS:
        return text.upper()
    if isinstance(value, int) and not isinstance(value, bool):
        guid = value
    elif _HEX_GUID.fullmatch(text) or (re.fullmatch("[0-9a-f]{16}", text) and re.search("^0|[a-f]", text)):
        guid = int(text.replace(":", ""), 16)
    elif re.fullmatch("[1-9][0-9]{12,19}", text) and len(text) != 16:
        # YAML reads 0x0002c90300000041 as a number, which a template may then print. 16 digits could be either base.
        guid = int(text)
    else:
        return None
    return guid_text(guid) if 0 < guid < 2**64 else None


def parse_guids(given: object, name: str) -> list[str]:
    guids = []
    for item in to_list(given):
        guid = parse_member(item)
        if guid is None or guid in KEYWORDS:
            raise InvalidInput(f"{name}: {str(item)[:80]!r} is not a port GUID; give one such as 0x0002c90300000041")
        guids.append(guid)
    return guids


def parse_partitions(given: object, virtual: bool = False) -> list[Partition]:
    """The default partition first and safe, then the others by pkey. `virtual` admits ALL_VCAS."""
    if not isinstance(given, (list, tuple)):
        raise InvalidInput(f"partitions: {str(given)[:80]!r} is not a list; give one entry for each partition")
    by_pkey: dict[int, Partition] = {}
    for position, item in enumerate(given):
        partition = _partition(item, f"partitions[{position}]", virtual)
        other = by_pkey.get(partition.pkey)
        if other:
            raise InvalidInput(
                f"partitions[{position}]: {partition.label} has the pkey of {other.label}; give each its own "
                "(bit 0x8000 is not part of a pkey)"
            )
        by_pkey[partition.pkey] = partition
    if sum(len(partition.members) for partition in by_pkey.values()) > MAX_MEMBERS:
        raise InvalidInput(f"partitions: there are over {MAX_MEMBERS} members in all; use keywords such as ALL_CAS")
    default = _made_safe(by_pkey.pop(DEFAULT_PKEY, Partition("Default", DEFAULT_PKEY, ipoib=True)))
    return [default, *(by_pkey[pkey] for pkey in sorted(by_pkey))]


def _made_safe(default: Partition) -> Partition:
    """Every port must be able to ask the SM for paths, whichever SM is master."""
    if any(member.member == SELF and member.membership == LIMITED for member in default.members):
        raise InvalidInput(
            "partitions: SELF is limited in the default partition, so no host could ask the SM for a path; "
            "make it full or leave it out"
        )
    members = [member for member in default.members if member.member != SELF]
    own = next((member for member in default.members if member.member == SELF), Member(SELF, FULL))
    everyone = [] if any(member.member == ALL for member in members) else [Member(ALL, LIMITED)]
    default.name, default.members = "Default", [*everyone, *members, own]
    return default


def _partition(given: object, where: str, virtual: bool) -> Partition:
    fields = {key: value for key, value in to_mapping(given, where, _KEYS).items() if value is not None}
    name = clean(fields.get("name", ""))
    if not _NAME.fullmatch(name) or len(name) > LONGEST_NAME:
        raise InvalidInput(
            f"{where}.name: {name[:80]!r} cannot be a partition's name; give 1 to {LONGEST_NAME} letters, digits, "
            "spaces or _ . + -"
        )
    where = f"{where} ({name})"
    partition = Partition(name, _pkey(fields, name, where), flags=_flags(fields, where))
    partition.ipoib = to_bool(fields.get("ipoib", partition.pkey == DEFAULT_PKEY), f"{where}.ipoib")
    partition.mgids = [_mgid(item, f"{where}.mgids") for item in to_list(fields.get("mgids"))]
    indx0 = to_bool(fields.get("indx0", False), f"{where}.indx0")
    if "members" in fields and any(membership in fields for membership in MEMBERSHIPS):
        raise InvalidInput(f"{where}: it has `members` as well as `full`, `limited` or `both`; use one form")
    partition.members = (_listed if "members" in fields else _sorted)(fields, where, indx0)
    if not virtual and any(member.member == ALL_VCAS for member in partition.members):
        raise InvalidInput(f"{where}: only NVIDIA's opensm knows ALL_VCAS, and this one would reject the whole file")
    return partition


def _pkey(fields: Mapping[str, Any], name: str, where: str) -> int:
    is_default = name.lower() == "default"
    if "pkey" not in fields and not is_default:
        raise InvalidInput(f"{where}: it has no pkey; give one from 0x0001 to 0x7ffe")
    given = fields.get("pkey", DEFAULT_PKEY)
    if isinstance(given, str) and re.fullmatch("0[0-9]+", clean(given)):
        raise InvalidInput(f"{where}.pkey: {given!r} could be octal, decimal or hexadecimal; write it as 0x0010")
    pkey = to_int(given, f"{where}.pkey", 1, 0xFFFF) & DEFAULT_PKEY
    if not pkey:
        raise InvalidInput(f"{where}.pkey: 0x8000 is only the membership bit; give a pkey from 0x0001 to 0x7ffe")
    if is_default and pkey != DEFAULT_PKEY:
        raise InvalidInput(f"{where}: the default partition is 0x7fff, not {pkey_text(pkey)}; choose another name")
    return pkey


def _flags(fields: Mapping[str, Any], where: str) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    for name in GROUP_FLAGS:
        given = fields.get(name)
        if given is None:
            continue
        if name == "scope":
            scopes = sorted({to_int(item, f"{where}.scope", 1, 15) for item in to_list(given)})
            flags.update({name: scopes} if scopes else {})
        elif name == "mtu":
            size = to_int(given, f"{where}.mtu", 1, 65536)
            flags[name] = _MTU_CODES.get(size, size)
            if flags[name] > 5:
                raise InvalidInput(f"{where}.mtu: {size} is not an InfiniBand MTU; give 256, 512, 1024, 2048 or 4096")
        else:
            flags[name] = to_int(given, f"{where}.{name}", *_FLAG_RANGES[name])
    return flags


def _mgid(given: object, where: str) -> dict[str, Any]:
    fields = to_mapping(given, where, ("mgid", *GROUP_FLAGS)) if isinstance(given, Mapping) else {"mgid": given}
    address = multicast_gid(clean(fields.get("mgid")))
    if address is None:
        raise InvalidInput(f"{where}: {fields.get('mgid')!r} is not a multicast GID; give one such as ff12:401b::16")
    return {"mgid": address, **_flags(fields, where)}


def _member(given: object, where: str) -> str:
    member = parse_member(given)
    if member is None:
        raise InvalidInput(
            f"{where}: {str(given)[:80]!r} is neither a port GUID, such as 0x0002c90300000041, nor one of "
            f"{', '.join(KEYWORDS)}; only the opensm role takes host and group names"
        )
    return member


def _sorted(fields: Mapping[str, Any], where: str, indx0: bool) -> list[Member]:
    """The general before the particular, so that a GUID always gets what is said of it."""
    members: dict[str, Member] = {}
    for membership in MEMBERSHIPS:
        for item in to_list(fields.get(membership)):
            name = _member(item, f"{where}.{membership}")
            earlier = members.setdefault(name, Member(name, membership, indx0))
            if earlier.membership != membership:
                raise InvalidInput(f"{where}: {name} is listed as {earlier.membership} and as {membership}; choose one")
    rank = {keyword: position for position, keyword in enumerate(KEYWORDS)}
    return sorted(members.values(), key=lambda member: (rank.get(member.member, len(rank)), member.member))


def _listed(fields: Mapping[str, Any], where: str, indx0: bool) -> list[Member]:
    """In the order given, where the last mention wins as it does in opensm."""
    members: dict[str, Member] = {}
    for position, item in enumerate(to_list(fields["members"])):
        place = f"{where}.members[{position}]"
        keys = ("member", "membership", "indx0")
        entry = to_mapping(item, place, keys) if isinstance(item, Mapping) else {"member": item}
        name = _member(entry.get("member"), place)
        membership = to_choice(entry.get("membership", LIMITED), f"{place}.membership", MEMBERSHIPS)
        member = Member(name, membership, to_bool(entry.get("indx0", indx0), f"{place}.indx0"))
        if name == ALL:
            members = {other: member._replace(member=other) for other in members}
        members.pop(name, None)
        members[name] = member
    return list(members.values())
