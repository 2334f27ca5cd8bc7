"""Each module's EXAMPLES, run as they are written against real opensm."""

from tests.support.examples import examples_of
from tests.support.infiniband import ISOLATED_TABLES, needs_opensm
from tests.support.modules import succeed


@needs_opensm
def test_the_examples(make_fabric):
    fabric = make_fabric(config="", managers=["sm1"])
    names = ("opensm_config", "opensm_partitions", "opensm_service", "opensm_facts")
    results = [succeed(fabric.system("sm1"), name, args) for name in names for args in examples_of(name)]
    assert [result["changed"] for result in results] == [True, True, False, False]
    (manager,) = results[-1]["ansible_facts"]["opensm_snapshot"]["subnets"][0]["managers"]
    assert (manager["state"], manager["priority"], fabric.tables()) == ("master", 15, ISOLATED_TABLES)
