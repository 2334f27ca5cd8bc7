"""The variables that are discovered leave a fabric that was set up by hand as it is."""

import pytest

from lab.sim.brownfield import brownfield
from tests.support.discovery import Discovered, node_files


@pytest.mark.parametrize("seed", range(100))
def test_only_the_planted_outliers_are_listed_and_written_to(tmp_path, seed):
    made = brownfield(tmp_path, seed)
    discovered = Discovered(node_files(made.fabric))

    assert [fabric.nodes for fabric in discovered.found.fabrics] == [site.hosts + site.switches for site in made.sites]
    for fabric, site in zip(discovered.found.fabrics, made.sites):
        assert site.profile.items() <= fabric.profile.as_dict().items()
    assert discovered.outliers.keys() == made.outliers.keys(), discovered.text
    plans = {node.name: discovered.plan(node) for node in (*made.fabric.hosts, *made.fabric.switches)}
    written = {name for name, plan in plans.items() if plan}
    # A sound scheduler stays where the variables state none.
    assert {name for name, fault in made.outliers.items() if fault != "scheduler"} <= written <= made.outliers.keys()
    assert not any(step["target"].startswith(("mgmt0", "mlx5_9")) for plan in plans.values() for step in plan)
