"""A switch's tables, against its profile. Only ports that lead to audited nodes are judged."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._profile import Profile
from ..model import GLOBAL, Policy, Switch
from ..qos import STRICT, Packet, Tables
from ..rule import ERROR, POLICY, SWITCH, WARNING, Hit, RuleSet

RULES = RuleSet()
_WINDOW = "Run a change window, or the `nvue_qos` module."
_MODE = ["switch-roce-mode"]
_QUEUES = f"qos/egress-queue-mapping/{GLOBAL}/switch-priority"


def carries(tables: Tables, profile: Profile) -> bool:
    """Whether the tables give RoCE data all that the profile asks for."""
    priority = profile.priority
    lossless = tables.pauses(priority) and tables.has_lossless_pool(priority)
    classified = tables.classify(Packet(profile.dscp))[0] == priority
    return classified and lossless == profile.lossless and tables.marks(priority) and tables.serves(priority)


def _by_hand(setting: str, value: object) -> str:
    return f"Run a change window, or on the switch: nv set {setting.replace('/', ' ')} {value}"


@RULES.add("switch-roce-mode", ERROR, SWITCH, "A switch's RoCE mode is not the profile's", _WINDOW, "qos/roce/mode")
def switch_roce_mode(switch: Switch) -> Iterator[Hit]:
    """RoCE is off and no hand-made tables stand in for it, or it is lossy under a lossless profile. Lossless under a
    lossy profile is a warning."""
    roce, profile = switch.part("roce"), switch.profile
    evidence, fix = {"found": roce["mode"], "wanted": profile.mode}, _by_hand("qos/roce/mode", profile.mode)
    if not roce["enabled"]:
        if not any(carries(tables, profile) for tables in switch.tables.values()):
            yield Hit(f"RoCE is off on the switch, and the profile is {profile.mode}", evidence, fix=fix)
    elif roce["lossless"] != profile.lossless:
        summary = f"The switch's RoCE mode is {roce['mode']}, and the profile is {profile.mode}"
        yield Hit(summary, evidence, fix=fix, severity=None if profile.lossless else WARNING)


@RULES.add("switch-trust", ERROR, POLICY, "A switch port does not trust DSCP", _WINDOW, caused_by=_MODE)
def switch_trust(policy: Policy) -> Iterator[Hit]:
    """`l3` and `both` read the DSCP of IP packets; `l2` reads only a VLAN's PCP, and `port` ignores markings. It is a
    warning where the PCP or the port's default still gives RoCE its priority."""
    tables, profile = policy.tables, policy.profile
    if tables.dscp is None:
        priority, by = tables.classify(Packet(profile.dscp, profile.priority if policy.only_tagged else None))
        setting = f"qos/mapping/{policy.profile_name('mapping')}/trust"
        summary = f"The switch's trust is {tables.trust}, so it ignores DSCP, and {by} gives RoCE priority {priority}"
        evidence, severity = (
            {"found": tables.trust, "wanted": "both"},
            WARNING if priority == profile.priority else None,
        )
        yield Hit(summary, evidence, setting, fix=_by_hand(setting, "both"), severity=severity)


@RULES.add(
    "switch-dscp-map",
    ERROR,
    POLICY,
    "A switch maps a DSCP to the wrong priority",
    _WINDOW,
    caused_by=_MODE,
    hidden_by=["switch-trust"],
)
def switch_dscp_map(policy: Policy) -> Iterator[Hit]:
    """It covers data and CNPs."""
    table, profile = policy.tables.dscp, policy.profile
    for what, dscp, wanted in (
        ("RoCE", profile.dscp, profile.priority),
        ("CNPs", profile.cnp_dscp, profile.cnp_priority),
    ):
        if table and table[dscp] != wanted:
            setting = f"qos/mapping/{policy.profile_name('mapping')}/dscp/{dscp}/switch-priority"
            summary = f"The switch maps DSCP {dscp} ({what}) to priority {table[dscp]}, not {wanted}"
            yield Hit(summary, {"found": table[dscp], "wanted": wanted}, setting, fix=_by_hand(setting, wanted))


@RULES.add("switch-remark", ERROR, POLICY, "A switch rewrites the DSCP", "Remove the remark, or keep the DSCP in it.")
def switch_remark(policy: Policy) -> Iterator[Hit]:
    """Each later hop then sees another DSCP than the profile's."""
    profile = policy.profile
    for priority, dscp in {profile.cnp_priority: profile.cnp_dscp, profile.priority: profile.dscp}.items():
        if (found := policy.tables.new_dscp.get(priority, dscp)) != dscp:
            setting = f"qos/remark/{policy.profile_name('remark')}/switch-priority/{priority}/dscp"
            yield Hit(f"The switch remarks DSCP {dscp} as {found}", {"found": found, "wanted": dscp}, setting)


@RULES.add("switch-global-pause", ERROR, POLICY, "Link pause is on at a switch port", "Unset its link-pause profile.")
def switch_global_pause(policy: Policy) -> Iterator[Hit]:
    """It stops every priority at once, and excludes PFC. On a lossy fabric, and without PFC, it is a warning."""
    if policy.tables.link_pause:
        how = " together with PFC" if policy.tables.pfc else " in place of PFC" if policy.profile.lossless else ""
        setting = f"qos/link-pause/{policy.profile_name('link_pause')}"
        yield Hit(f"Global pause is on at the switch{how}", {}, setting, severity=None if how else WARNING)


@RULES.add(
    "switch-pfc",
    ERROR,
    POLICY,
    "A switch's PFC is not the profile's",
    _WINDOW,
    caused_by=[*_MODE, "switch-global-pause"],
)
def switch_pfc(policy: Policy) -> Iterator[Hit]:
    """A lossless profile needs PFC on its priority, sent and obeyed. PFC on that priority under a lossy profile, or on
    the CNPs' priority, is a warning."""
    tables, profile, priority = policy.tables, policy.profile, policy.profile.priority
    if profile.lossless == tables.pauses(priority) and profile.cnp_priority not in set(tables.pfc) - {priority}:
        return
    path = f"qos/pfc/{policy.profile_name('pfc')}"
    setting = f"{path}/switch-priority"
    evidence = {"found": list(tables.pfc), "wanted": [priority] if profile.lossless else []}
    if not profile.lossless:
        yield Hit("PFC is on at the switch, and the profile is lossy", evidence, setting, severity=WARNING)
    elif priority not in tables.pfc:
        instead = f", and on for {', '.join(map(str, tables.pfc))}" if tables.pfc else ""
        summary = f"PFC is off for priority {priority} at the switch{instead}"
        yield Hit(summary, evidence, setting, fix=_by_hand(setting, priority))
    elif not tables.pauses(priority):
        setting, verb = (f"{path}/rx", "obey") if tables.sends_pfc else (f"{path}/tx", "send")
        evidence_of_direction = {"rx": tables.obeys_pfc, "tx": tables.sends_pfc}
        yield Hit(f"The switch does not {verb} PFC", evidence_of_direction, setting, fix=_by_hand(setting, "enable"))
    else:
        summary = f"PFC is on for priority {profile.cnp_priority} at the switch, so CNPs can be paused"
        yield Hit(summary, evidence, setting, severity=WARNING)


@RULES.add(
    "switch-pool",
    ERROR,
    POLICY,
    "A lossless class has no lossless pool",
    "Put the priority in a lossless pool that has memory: lossless RoCE brings `roce-lossless`.",
    setting="qos/traffic-pool",
    caused_by=[*_MODE, "switch-pfc"],
)
def switch_pool(policy: Policy) -> Iterator[Hit]:
    """Without headroom of its own the switch drops packets before a pause takes effect."""
    priority = policy.profile.priority
    if policy.profile.lossless and not policy.tables.has_lossless_pool(priority):
        name, _lossless, percent = policy.tables.pools.get(priority, (None, False, None))
        yield Hit(f"Priority {priority} has no lossless pool", {"pool": name, "memory_percent": percent})


@RULES.add("switch-class", ERROR, POLICY, "A switch queues RoCE in the wrong class", _WINDOW, caused_by=_MODE)
def switch_class(policy: Policy) -> Iterator[Hit]:
    """RoCE shares its traffic class with unmarked traffic or sits in the CNPs' strict class, or its class has neither a
    share of the link nor ECN."""
    tables, profile, priority = policy.tables, policy.profile, policy.profile.priority
    number = tables.traffic_class[priority]
    if priority != tables.default_priority and number == tables.traffic_class[tables.default_priority]:
        flaw = "with unmarked traffic"
    elif priority != profile.cnp_priority and number == tables.traffic_class[profile.cnp_priority]:
        flaw = "with the CNPs" if tables.service(priority)[0] == STRICT else ""
    else:
        flaw = "" if tables.serves(priority) or tables.marks(priority) else "which has neither a share nor ECN"
    if flaw:
        setting = f"{_QUEUES}/{priority}/traffic-class"
        yield Hit(f"Priority {priority} (RoCE) goes to traffic class {number}, {flaw}", {"found": number}, setting)


@RULES.add(
    "switch-scheduler",
    ERROR,
    POLICY,
    "RoCE has no share of a switch's links",
    "Give its class a weight. Setting one class drops the default table, so write them all; `nvue_qos` does.",
    caused_by=[*_MODE, "switch-class"],
)
def switch_scheduler(policy: Policy) -> Iterator[Hit]:
    """Its class has no weight, so any other traffic starves it."""
    tables, priority = policy.tables, policy.profile.priority
    if not tables.serves(priority):
        number = tables.traffic_class[priority]
        setting = f"qos/egress-scheduler/{policy.profile_name('scheduler')}/traffic-class/{number}"
        yield Hit(f"RoCE's traffic class {number} has no weight in the scheduler", {"found": 0}, setting)


@RULES.add(
    "switch-ecn",
    ERROR,
    POLICY,
    "A switch does not mark RoCE with ECN",
    "Enable ECN on its class. Setting one class drops the default table, so write them all; `nvue_qos` does.",
    caused_by=[*_MODE, "switch-class"],
)
def switch_ecn(policy: Policy) -> Iterator[Hit]:
    """Senders then never slow down, and congestion ends in pauses or loss. RED on a lossless class is a warning."""
    tables, priority = policy.tables, policy.profile.priority
    number = tables.traffic_class[priority]
    row = tables.congestion.get(number, {})
    path = f"qos/congestion-control/{policy.profile_name('congestion_control')}/traffic-class/{number}"
    if not tables.marks(priority):
        yield Hit(f"ECN is off for RoCE's traffic class {number}", dict(row), f"{path}/ecn")
    elif row.get("red") and policy.profile.lossless:
        summary, fix = f"RED may drop packets of the lossless class {number}", _by_hand(f"{path}/red", "disable")
        yield Hit(summary, dict(row), f"{path}/red", fix=fix, severity=WARNING)


@RULES.add(
    "switch-cnp-class",
    WARNING,
    POLICY,
    "A switch queues CNPs outside a strict class",
    _WINDOW,
    caused_by=[*_MODE, "switch-scheduler"],
)
def switch_cnp_class(policy: Policy) -> Iterator[Hit]:
    """They then wait behind the congestion that they report."""
    tables, profile = policy.tables, policy.profile
    priority = profile.cnp_priority
    mode, number = tables.service(priority)[0], tables.traffic_class[priority]
    if mode != STRICT and priority != profile.priority:
        setting = f"qos/egress-scheduler/{policy.profile_name('scheduler')}/traffic-class/{number}/mode"
        if any(row[0] == STRICT for row in tables.scheduler.values()):
            setting = f"{_QUEUES}/{priority}/traffic-class"
        yield Hit(f"CNPs go to traffic class {number}, which is not strict", {"found": mode, "wanted": STRICT}, setting)


@RULES.add(
    "switch-not-applied",
    WARNING,
    SWITCH,
    "A switch does not run its configuration",
    "Look for an apply that failed, or hand edits under /etc/cumulus/datapath/qos; then apply again.",
)
def switch_not_applied(switch: Switch) -> Iterator[Hit]:
    """Its operational RoCE view differs from its applied configuration, on which the other rules rely."""
    if (switch.facts.get("errors") or {}).get("operational"):
        switch.part("operational")
    for item in switch.facts.get("disagreements") or ():
        summary = f"The switch runs {item['operational']}, and is configured with {item['configured']}"
        yield Hit(summary, dict(item), str(item["setting"]))
