"""A kill or an error at every write and journal step in turn; rollback must always restore the pre-flight state."""

import contextlib
import errno
import functools
import os
import shutil

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._console import archive
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import Completed
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.modules import run_module
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.system import SimSystem
from lab.sim.fabric import Fabric
from lab.sim.host import SimHost

CHANGE = {"change_id": "CHG1"}
WRITE = {**CHANGE, "confirm_timeout": 600, "allow_disruption": True, "allow_irreversible": True}
HOST = {**WRITE, "devices": ["all"], "profile": {"mtu": 4200}}
UNDO = {**CHANGE, "missing_ok": True, "allow_disruption": True}
STEPS = {
    "host1": [
        ("roce_change", {**CHANGE, "state": "open", "confirm_timeout": 600}),
        ("roce_host_profile", HOST),
        ("roce_persist", HOST),
        ("roce_change", {**CHANGE, "state": "confirmed"}),
        ("roce_rollback", UNDO),
    ],
    "leaf1": [
        ("nvue_change", {**CHANGE, "state": "open", "confirm_timeout": 600}),
        ("nvue_roce_profile", {**WRITE, "profile": {"priority": 5, "dscp": 40}}),
        ("nvue_change", {**CHANGE, "state": "confirmed"}),
        ("nvue_rollback", UNDO),
    ],
}
WRITING_WORDS = {"set", "unset", "add", "del", "replace", "apply", "patch", "save", "stop", "-A", "systemd-run"}
FAULTS = ("kill before", "kill after", "error", "full disk", "torn journal")
# What a kill can leave behind, and holds no setting: configfs directories, staged values, a switch's patch file.
SCRATCH = ("/cm_directories", "/hw/directories", "/hw/staged", "nvue-patch.yaml")
# mlx5's hidden DSCP map, which the plan marks irreversible, and bnxt_en's memory that ETS was ever written.
BEYOND_RECALL = ("/hw/map", "/hw/ets_written")


class Killed(BaseException):
    pass


class Doomed(SimSystem):
    """Meets its fault at write number `point`. Once killed it can do nothing more, not even in a `finally`."""

    def __init__(self, machine, fault=None, point=None):
        super().__init__(machine)
        self.fault, self.point, self.kinds, self.dead = fault, point, [], False

    def _reach(self, kind):
        if self.dead:
            raise Killed
        self.kinds.append(kind)
        due = len(self.kinds) - 1 == self.point
        self.dead = due and self.fault in ("kill before", "kill after", "torn journal")
        if self.dead and self.fault == "kill before":
            raise Killed
        return due

    def _change(self, path, action, text=None, scratch=False):
        on_disk = not path.startswith("/sys/")
        due = self._reach("journal" if path.endswith(".journal") else "file" if on_disk else "attribute")
        full = self.fault == "full disk" and on_disk and len(self.kinds) > self.point and not self.freeing
        if full or (due and self.fault == "error"):
            raise OSError(errno.ENOSPC if full else errno.EIO, "injected", path)
        super()._change(path, action, text, scratch)
        if self.dead:
            raise Killed

    freeing = False

    def remove(self, path):
        self.freeing = True
        try:
            super().remove(path)
        finally:
            self.freeing = False

    def append_file(self, path, data, offset):
        torn = self.fault == "torn journal" and len(self.kinds) == self.point
        super().append_file(path, data[: len(data) * 2 // 3] if torn else data, offset)

    def run(self, argv, stdin="", timeout=60):
        if (self.dead or WRITING_WORDS.intersection(argv)) and self._reach("command") and self.fault == "error":
            return Completed(1, "", "injected")
        done = super().run(argv, stdin, timeout)
        if self.dead:
            raise Killed
        return done


def run_steps(system, name):
    for module, args in STEPS[name]:
        result = run_module(system, module, args)
        if result["failed"]:
            assert "unexpected" not in result["msg"], result["msg"]
            return False
    return True


def flattened(value, path=""):
    if not isinstance(value, dict):
        return {path: value}
    return {leaf: item for key, child in value.items() for leaf, item in flattened(child, f"{path}/{key}").items()}


def settings(node, *also_without):
    left_out = (*SCRATCH, *BEYOND_RECALL, *also_without)
    return {
        path: value for path, value in flattened(node.state()).items() if not any(part in path for part in left_out)
    }


def points(node, name, directory):
    rehearsal = Doomed(SimHost(shutil.copytree(node.directory, directory, symlinks=True)).machine)
    assert run_steps(rehearsal, name)
    return rehearsal.kinds


@pytest.fixture(autouse=True)
def quick_disk(monkeypatch):
    """No power is really cut here, and the command is the same every time."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(archive, "build_zipapp", functools.cache(archive.build_zipapp))


@pytest.mark.parametrize(
    ("name", "driver", "fault"),
    [
        *((name, "mlx5", fault) for name in STEPS for fault in FAULTS),
        pytest.param("host1", "bnxt_en", "kill after", marks=pytest.mark.slow),
    ],
)
def test_rollback_restores_after_a_fault_at_any_point(tmp_path, name, driver, fault):
    pristine = Fabric.create(tmp_path / "fabric", hosts=1, driver=driver).host(name)
    before = settings(pristine)
    kinds = points(pristine, name, tmp_path / "rehearsal")
    only = {"full disk": ("journal", "file"), "torn journal": ("journal",)}.get(fault, kinds)
    chosen = [point for point, kind in enumerate(kinds) if kind in only]
    # These floors alone come to more than 300 points.
    assert len(chosen) >= (100 if name == "host1" and only is kinds else 10)
    print(f"{len(chosen)} points")
    for point in chosen:
        node = SimHost(shutil.copytree(pristine.directory, tmp_path / str(point), symlinks=True))
        doomed = Doomed(node.machine, fault, point)
        with contextlib.suppress(Killed):
            run_steps(doomed, name)
        if fault == "full disk" and name == "host1":
            # Still full: the hardware must come back even though nothing can be recorded.
            run_module(doomed, *STEPS[name][-1])
            assert settings(node, "/files", "/timers") == settings(pristine, "/files", "/timers"), point
        result = node.run_module(*STEPS[name][-1])
        assert not result["failed"], (point, result["msg"])
        # Any timer that is left must come to nothing.
        node.advance(700)
        assert settings(node) == before, (point, kinds[point])


@pytest.mark.parametrize("rescuer", ["timer", "boot"])
def test_a_host_restores_itself_after_a_kill_at_any_point(tmp_path, rescuer):
    pristine = Fabric.create(tmp_path / "fabric", hosts=1, fault=False).host("host1")
    before = settings(pristine)
    counter = Doomed(SimHost(shutil.copytree(pristine.directory, tmp_path / "count", symlinks=True)).machine)
    unconfirmed = STEPS["host1"][:3]
    assert not any(run_module(counter, *step)["failed"] for step in unconfirmed)
    for point in range(len(counter.kinds)):
        node = SimHost(shutil.copytree(pristine.directory, tmp_path / str(point), symlinks=True))
        doomed = Doomed(node.machine, "kill after", point)
        with pytest.raises(Killed):
            for step in unconfirmed:
                run_module(doomed, *step)
        node.advance(700) if rescuer == "timer" else node.reboot()
        # Killed before its timer existed, a host has written nothing but the boot unit, which finds nothing to undo.
        assert settings(node, "rdmaops-recover") == before, point
        change = node.run_module("roce_change_info", CHANGE)["change"]
        assert change is None or change["state"] == "rolled_back" or not change["records"], point
