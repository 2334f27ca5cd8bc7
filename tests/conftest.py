from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """Third-party samples that the project may not redistribute."""
    if not REFERENCE.is_dir():
        pytest.skip("the third-party samples in ../shared/reference are not here")
    return REFERENCE
