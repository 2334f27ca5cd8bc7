"""One setting of a healthy fabric is broken on the simulated node itself. The top finding must name both."""

import random
import shutil

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from lab.sim.host import SimHost
from tests.support.snapshots import CONSENT, healthy_fabric, node_file, node_files, run

DRIVERS = ["mlx5", "mlx5_ofed", "bnxt_en", "ice"]
FABRICS = [
    ({}, {"hosts": 4, "nics": 2, "leaves": 2, "spines": 2}),
    ({"mode": "lossy", "mtu": 9000}, {"hosts": 4, "nics": 1, "leaves": 1}),
    ({"dscp": 24, "cnp_dscp": 46}, {"hosts": 4, "nics": 3, "leaves": 2, "spines": 1}),
]


def host_breaks(draw, profile, model):
    """Each is the setting that the finding must name, a module and its options."""
    dscp, cnp_dscp = profile.get("dscp", 26), profile.get("cnp_dscp", 48)
    driver = model["netdevs"]["eth1"]["driver"]
    tos = draw.choice([0, dscp, 96 + 32 * draw.randint(1, 4)])
    ets = {"prio_tc": [0, 0, 0, 1, 0, 0, 0, 0], "tsa": ["ets"] * 2 + ["strict"] * 6, "bandwidth": [50, 50] + [0] * 6}
    if driver == "ice":
        # Its classes are fixed, so RoCE's is starved instead.
        ets = {"tsa": ["ets"] * 6 + ["strict", "ets"], "bandwidth": [100] + [0] * 7}
    yield "cm.tos", "cma_roce_tos", {"tos": tos}
    yield "nic.dscp.trust", "nic_qos", {"trust": "pcp"}
    yield "nic.dscp.map", "nic_qos", {"dscp_map": {draw.choice([dscp, cnp_dscp]): draw.choice([0, 1, 4, 5])}}
    yield "nic.flow_control.pfc", "nic_qos", {"pfc": [3] if profile.get("mode") else draw.choice([[], [4]])}
    yield "nic.flow_control.pause", "nic_qos", {"pause": {"rx": True, "tx": True}, "pfc": []}
    yield "nic.mtu", "nic_qos", {"mtu": draw.choice([1500, 4200])}
    yield "nic.ets", "nic_qos", {"ets": ets}
    yield "NCCL_IB_TC", None, f"NCCL_IB_TC={tos}\n"
    yield "NCCL_IB_GID_INDEX", None, f"NCCL_IB_TC={dscp * 4}\nNCCL_IB_GID_INDEX={draw.choice([0, 2, 7])}\n"
    if driver != "ice":
        yield "cm.mode", "cma_roce_mode", {"mode": 1}
    if driver == "mlx5_core":
        yield "nic.ecn.cnp_dscp", "nic_ecn", {"cnp_dscp": draw.choice([0, 40])}
        yield "nic.ecn.cnp_priority", "nic_ecn", {"cnp_priority": draw.choice([0, 7])}
    if model["ofed"]:
        yield "nic.traffic_class", "roce_traffic_class", {"tos": tos}
        yield "nic.ecn", "nic_ecn", {"priorities": [0]}


def switch_breaks(draw, profile, ports):
    dscp, lossy, port = (
        draw.choice([profile.get("dscp", 26), profile.get("cnp_dscp", 48)]),
        "mode" in profile,
        draw.choice(ports),
    )

    def of_class(number, **values):
        return [{"traffic_classes": [{"traffic_class": number, **values}]}]

    yield "qos/roce/mode", {"roce": {"mode": "lossless" if lossy else "lossy"}}
    yield "default-global/trust", {"mappings": [{"trust": draw.choice(["l2", "port"])}]}
    yield (
        "odd/trust",
        {"mappings": [{"profile": "odd", "trust": "port"}], "interfaces": [{"name": port, "mapping": "odd"}]},
    )
    yield f"dscp/{dscp}/", {"mappings": [{"dscp": {dscp: draw.choice([0, 2, 5])}}]}
    yield "switch-priority/3/traffic-class", {"egress_queue_mapping": {3: draw.choice([0, 4, 6])}}
    yield "switch-priority/6/traffic-class", {"egress_queue_mapping": {6: draw.choice([0, 3])}}
    yield "traffic-class/6/mode", {"schedulers": of_class(6, mode="dwrr", bw_percent=0)}
    yield "egress-scheduler/default-global/traffic-class/3", {"schedulers": of_class(3, mode="dwrr", bw_percent=0)}
    yield "traffic-class/3/ecn", {"congestion_control": of_class(3, ecn=False)}
    yield "link/mtu", {"interfaces": [{"name": port, "mtu": 1500}]}
    yield "qos/remark", {"remarks": [{"rewrite": "l3", "dscp": {3: 8}}]}
    if not lossy:
        direction = draw.choice(["rx", "tx"])
        yield "pfc/default-global/switch-priority", {"pfc": [{"priorities": [draw.choice([2, 4])]}]}
        yield f"pfc/default-global/{direction}", {"pfc": [{direction: False}]}


@pytest.fixture(scope="module")
def fabrics(tmp_path_factory):
    built = []
    for profile, shape in FABRICS:
        fabric = healthy_fabric(tmp_path_factory.mktemp("seeded") / "fabric", profile, driver=DRIVERS, **shape)
        nodes = node_files(fabric, profile)
        assert audit(nodes)["verdict"] == "pass"
        built.append((profile, fabric, nodes))
    return built


@pytest.mark.parametrize("seed", range(200))
def test_the_top_finding_names_the_node_and_the_setting(seed, fabrics, tmp_path):
    draw = random.Random(seed)
    profile, fabric, nodes = draw.choice(fabrics)
    name = draw.choice(sorted(nodes))
    node = SimHost(shutil.copytree(fabric.directory / "nodes" / name, tmp_path / name, symlinks=True))
    if "switch" in nodes[name]:
        cabled = [port for port, facts in nodes[name]["switch"]["ports"].items() if facts["neighbors"]]
        setting, options = draw.choice(list(switch_breaks(draw, profile, cabled)))
        assert run(node, "nvue_qos", **options, **CONSENT)["changed"]
    else:
        setting, module, options = draw.choice(list(host_breaks(draw, profile, node.model)))
        if module:
            device = draw.choice(nodes[name]["host"]["ports"])["device"]
            assert run(node, module, devices=[device], **options, **CONSENT)["changed"]
        else:
            node.put("/etc/nccl.conf", options)
    top = audit({**nodes, name: node_file(node, profile)})["findings"][0]
    assert top["node"] == name and setting in top["setting"] and top["severity"] in ("error", "warning"), (options, top)
