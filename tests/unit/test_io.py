import os

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import Refused
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import System


def test_a_file_is_replaced_through_its_link_and_keeps_its_attributes(tmp_path):
    real = tmp_path / "real"
    real.write_text("old")
    (tmp_path / "link").symlink_to(real)
    try:
        os.setxattr(real, "user.label", b"kept")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    System(None).write_file(str(tmp_path / "link"), b"new", 0o640)
    assert (real.read_text(), real.stat().st_mode & 0o777, os.getxattr(real, "user.label")) == ("new", 0o640, b"kept")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "real"]


def test_the_lock_is_exclusive(tmp_path):
    system, path = System(None), str(tmp_path / "lock")
    with system.lock(path, 0), pytest.raises(Refused, match="another process"), system.lock(path, 0):
        pass
    with system.lock(path, 0):
        pass
