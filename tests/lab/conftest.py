import pytest

from lab.kernel.lab import fresh_lab
from lab.kernel.turns import my_turn


def pytest_collection_modifyitems(items):
    # Time spent queueing for the lab must not count against a test.
    for item in items:
        if "lab" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(1800, func_only=True))


@pytest.fixture
def lab(tmp_path):
    """Three guests of this test's own, with the field fault. Ansible's logs and evidence stay in tmp_path."""
    with my_turn(), fresh_lab(tmp_path) as started:
        yield started
