"""CONFIG_DB with the QoS that SONiC's common template gives."""

from __future__ import annotations

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.sonic.store import Rows

SECRET = "swordfish-tacacs"


def stock_config(hostname: str = "leaf1", ports: int = 3, dynamic: bool = False) -> Rows:
    same = {str(index): str(index) for index in range(8)}
    classes = {3: 3, 4: 4, 5: 2, 8: 0, 46: 5, 48: 6}
    pool = {"mode": "dynamic", "size": "12766208"}
    config = {
        "DEVICE_METADATA|localhost": {"hostname": hostname, "buffer_model": "dynamic" if dynamic else "traditional"},
        "TACPLUS|global": {"passkey": SECRET},
        f"SNMP_COMMUNITY|{SECRET}": {"TYPE": "RO"},
        "DSCP_TO_TC_MAP|AZURE": {str(code): str(classes.get(code, 1)) for code in range(64)},
        "TC_TO_QUEUE_MAP|AZURE": dict(same),
        "MAP_PFC_PRIORITY_TO_QUEUE|AZURE": dict(same),
        "TC_TO_PRIORITY_GROUP_MAP|AZURE": {index: index if index in "347" else "0" for index in same},
        "SCHEDULER|scheduler.0": {"type": "DWRR", "weight": "14"},
        "SCHEDULER|scheduler.1": {"type": "DWRR", "weight": "15"},
        "WRED_PROFILE|AZURE_LOSSLESS": {
            "ecn": "ecn_all",
            "wred_green_enable": "true",
            "green_min_threshold": "250000",
            "green_max_threshold": "2097152",
            "green_drop_probability": "5",
        },
        "BUFFER_POOL|ingress_lossless_pool": {**pool, "type": "ingress"},
        "BUFFER_POOL|egress_pool": {**pool, "type": "egress"},
        "BUFFER_PROFILE|ingress_lossy_profile": {"pool": "ingress_lossless_pool", "size": "0", "dynamic_th": "3"},
        "BUFFER_PROFILE|egress_lossy_profile": {"pool": "egress_pool", "size": "1518", "dynamic_th": "3"},
        "BUFFER_PROFILE|egress_lossless_profile": {"pool": "egress_pool", "size": "0", "dynamic_th": "7"},
        "CABLE_LENGTH|AZURE": {},
    }
    maps = dict.fromkeys(("dscp_to_tc_map", "tc_to_queue_map", "tc_to_pg_map", "pfc_to_queue_map"), "AZURE")
    for place in range(ports):
        port = f"Ethernet{4 * place}"
        link = {"admin_status": "up", "alias": f"etp{place + 1}", "lanes": str(place), "speed": "100000"}
        config[f"PORT|{port}"] = {**link, "mtu": "9100"}
        config["CABLE_LENGTH|AZURE"][port] = "5m"
        config[f"PORT_QOS_MAP|{port}"] = {**maps, "pfc_enable": "3,4", "pfcwd_sw_enable": "3,4"}
        config[f"BUFFER_PG|{port}|0"] = {"profile": "ingress_lossy_profile"}
        if dynamic:
            config[f"BUFFER_PG|{port}|3-4"] = {"profile": "NULL"}
        for span, kind in (("0-2", "lossy"), ("3-4", "lossless"), ("5-6", "lossy")):
            config[f"BUFFER_QUEUE|{port}|{span}"] = {"profile": f"egress_{kind}_profile"}
        for queue in range(7):
            lossless = {"scheduler": "scheduler.1", "wred_profile": "AZURE_LOSSLESS"}
            config[f"QUEUE|{port}|{queue}"] = lossless if queue in (3, 4) else {"scheduler": "scheduler.0"}
    return config
