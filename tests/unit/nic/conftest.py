import itertools

import pytest

from lab.sim.host import SimHost


@pytest.fixture
def make_host(tmp_path):
    numbers = itertools.count()
    return lambda driver="mlx5", **options: SimHost.create(tmp_path / str(next(numbers)), driver=driver, **options)
