import pytest

from tests.unit.change.bench_top import BenchTop


@pytest.fixture
def top(tmp_path):
    return BenchTop(tmp_path)
