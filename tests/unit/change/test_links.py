"""Journalled files behind links: after a change and its rollback, every link and every target is as it was."""

import os
import shutil
import stat
from pathlib import Path, PurePosixPath

import pytest

from lab.ib.fabric import Fabric
from lab.sim.host import SimHost
from tests.support.infiniband import STORAGE, needs_opensm
from tests.support.modules import fail, succeed

PROFILE = {"devices": ["all"], "allow_disruption": True, "allow_irreversible": True}
UNIT = "/etc/systemd/system/rdmaops-apply.service"
PERSISTED = (
    "/etc/rdmaops/intent.json",
    UNIT,
    "/etc/systemd/system/rdmaops-apply@.service",
    "/etc/udev/rules.d/95-rdmaops.rules",
    "/usr/local/sbin/rdmaops",
)
# Each gives the links to make, and where the file then really is.
LAYOUTS = {
    "dangling": lambda path: ({path: "/srv/file"}, "/srv/file"),
    "chain": lambda path: ({path: "/srv/one", "/srv/one": "/srv/two", "/srv/two": "/srv/file"}, "/srv/file"),
    "parent": lambda path: ({str(path.parent): "/srv"}, f"/srv/{path.name}"),
    "parent and file": lambda path: ({str(path.parent): "/srv", f"/srv/{path.name}": "/srv/file"}, "/srv/file"),
    "missing directory": lambda path: ({path: "/srv/a/b/file"}, "/srv/a/b/file"),
    "dangling parent": lambda path: ({str(path.parent): "/srv/a/b"}, f"/srv/a/b/{path.name}"),
}


def lay_out(system, layout, path):
    """With relative links, which stay on the node's disk whoever follows them. Gives the real file."""
    links, real = LAYOUTS[layout](PurePosixPath(path))
    Path(system.path("/srv")).mkdir()
    for name, destination in links.items():
        link = Path(system.path(str(name)))
        link.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(link, ignore_errors=True)
        link.symlink_to(os.path.relpath(system.path(destination), link.parent))
    return Path(system.path(real))


def disk(system):
    """Every link, directory and file, apart from the journals."""
    found = {}
    for top in ("/etc", "/srv", "/usr"):
        for directory, subdirectories, names in os.walk(system.path(top)):
            for entry in (Path(directory, name) for name in (*subdirectories, *names)):
                content = entry.readlink() if entry.is_symlink() else entry.is_file() and entry.read_bytes()
                found[entry] = (entry.lstat().st_mode, content)
    return found


def roll_back(system, result):
    undone = succeed(system, "roce_rollback", {"change_id": result["change_id"], "allow_disruption": True})
    assert undone["outcome"] == "restored"


@pytest.fixture
def system(tmp_path):
    return SimHost.create(tmp_path).system()


@pytest.mark.parametrize("existing", [False, True])
@pytest.mark.parametrize(
    ("path", "layout"),
    [
        *(("/etc/ucx/ucx.conf", layout) for layout in LAYOUTS),
        *(("/etc/nccl.conf", layout) for layout in LAYOUTS if "parent" not in layout),
    ],
)
def test_application_files(system, path, layout, existing):
    real = lay_out(system, layout, path)
    if existing:
        real.parent.mkdir(parents=True, exist_ok=True)
        real.write_text("# the site's\n")
        real.chmod(0o640)
    before = disk(system)
    result = succeed(system, "roce_app_env", {"tos": 106})
    assert "=106" in real.read_text() and not succeed(system, "roce_app_env", {"tos": 106})["changed"]
    roll_back(system, result)
    assert disk(system) == before


def test_an_absolute_link_is_followed_on_the_node(system):
    system.symlink("/etc/site.conf", "/etc/nccl.conf")
    before = disk(system)
    result = succeed(system, "roce_app_env", {"tos": 106})
    assert system.read_text("/etc/site.conf") == "NCCL_IB_TC=106\n"
    succeed(system, "roce_rollback", {"records": result["rollback"]})
    assert disk(system) == before


def test_a_call_that_fails_leaves_the_link(system):
    lay_out(system, "dangling", "/etc/nccl.conf")
    before = disk(system)
    SimHost(system.machine.directory).refuse("ucx.conf")
    assert fail(system, "roce_app_env", {"tos": 106})["outcome"] == "restored" and disk(system) == before


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("path", PERSISTED)
def test_persisted_files_are_installed_removed_and_restored(system, path, layout):
    succeed(system, "roce_host_profile", PROFILE)
    real = lay_out(system, layout, path)
    before = disk(system)
    installation = succeed(system, "roce_persist", {**PROFILE, "keep_other_ports": True})
    installed = disk(system)
    assert real.is_file()
    removal = succeed(system, "roce_persist", {"state": "absent"})
    assert not real.exists() and before.items() <= disk(system).items()
    assert not succeed(system, "roce_facts")["ansible_facts"]["roce_snapshot"]["persisted"]["installed"]
    roll_back(system, removal)
    assert disk(system) == installed
    roll_back(system, installation)
    assert disk(system) == before


def test_a_masked_unit_is_refused_and_its_device_is_never_replaced(system):
    succeed(system, "roce_host_profile", PROFILE)
    # A pipe stands in for /dev/null, which only root can make.
    real = lay_out(system, "dangling", UNIT)
    os.mkfifo(real)
    before = disk(system)
    assert f"{UNIT} leads to /srv/file, which is not a regular file" in fail(system, "roce_persist", PROFILE)["msg"]
    succeed(system, "roce_persist", {"state": "absent"})
    assert disk(system) == before and stat.S_ISFIFO(real.stat().st_mode)


def test_a_circle_of_links_is_refused(system):
    system.symlink("other.conf", "/etc/nccl.conf")
    system.symlink("nccl.conf", "/etc/other.conf")
    assert "/etc/nccl.conf leads into a circle of links" in fail(system, "roce_app_env", {"tos": 106})["msg"]


@needs_opensm
@pytest.mark.parametrize("layout", ["dangling", "chain", "parent", "parent and file", "missing directory"])
@pytest.mark.parametrize(
    ("module", "name", "options"),
    [
        ("opensm_config", "opensm.conf", {"priority": 9}),
        ("opensm_partitions", "partitions.conf", {"partitions": [STORAGE], "allow_disruption": True}),
    ],
)
def test_the_files_of_opensm(tmp_path, module, name, options, layout):
    fabric = Fabric.build(tmp_path)
    shutil.rmtree(fabric.file("sm1", "/sys/class/infiniband/ibsim0"))
    system = fabric.system("sm1")
    real = lay_out(system, layout, f"/etc/opensm/{name}")
    before = disk(system)
    if layout == "missing directory":
        assert "/srv/a/b/file: No such file" in fail(system, module, options)["msg"]
    else:
        result = succeed(system, module, options)
        assert real.is_file()
        roll_back(system, result)
    assert disk(system) == before
