"""Each module's EXAMPLES, run as they are written."""

from tests.support.examples import examples_of
from tests.unit.nvue.rig import LOSSLESS


def test_the_writers_and_their_undoing(build):
    rig = build("rest", ports=["swp1-31", "swp32s0-3"])
    pools, tuning, bind, unbind = ({**args, **rig.connection} for args in examples_of("nvue_qos"))
    rig.run("nvue_qos", **pools)
    before = rig.live()
    assert before["qos"]["traffic-pool"]["roce-lossless"] == {"memory-percent": 60}
    rig.run("nvue_qos", **tuning)
    assert rig.run("nvue_change", **examples_of("nvue_change")[0])["changed"]
    assert rig.run("nvue_change_info", **examples_of("nvue_change_info")[0])["change"]["state"] == "confirmed"
    by_id, by_records = examples_of("nvue_rollback")
    assert rig.run("nvue_rollback", **by_id)["changed"] and rig.live() == before
    records = rig.run("nvue_qos", **bind)["rollback"]
    rig.run("nvue_rollback", **{**by_records, "records": records})
    assert rig.live() == before
    rig.run("nvue_qos", **bind)
    assert rig.run("nvue_qos", **unbind)["changed"] and rig.live()["qos"] == before["qos"]


def test_the_profile_and_the_facts(build):
    rig = build(ports=["swp1-32"], config=LOSSLESS)
    (facts,), (profile,) = examples_of("nvue_qos_facts"), examples_of("nvue_roce_profile")
    assert rig.facts(**facts)["tables"]["default-global"]["pfc"]["priorities"] == [3]
    rig.run("nvue_roce_profile", **profile)
    assert rig.facts(**facts)["tables"]["default-global"]["pfc"]["priorities"] == [5]
