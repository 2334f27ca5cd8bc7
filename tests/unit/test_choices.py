import pytest

from lab.sim.host import SimHost


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("nic_qos", {"trust": " DSCP\r", "dcbx": None}),
        ("roce_app_env", {"applications": "NCCL, ucx", "tos": 106}),
        ("roce_app_env", {"applications": None, "tos": 106}),
    ],
)
def test_an_enumeration_takes_ordinary_spellings(tmp_path, module, options):
    assert SimHost.create(tmp_path).run_module(module, {"devices": "all", **options}, check=True)["changed"]


def test_another_value_is_refused_with_the_choices(tmp_path):
    result = SimHost.create(tmp_path).run_module("nic_qos", {"devices": "all", "trust": "l3"})
    assert result["failed"] and "dscp, pcp" in result["msg"] and "l3" in result["msg"]
