"""A host with the released command, units and intent, which today's modules then change."""

import contextlib
import importlib
import io
import lzma
import runpy
import sys
from unittest import mock

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils import _errors
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator import systemd
from lab.sim.host import SimHost
from tests.support.modules import succeed
from tests.unit.released.nodes import CHANGE, FIXTURES, cm_tos, load, put_journal, replay_on_host

COMMAND = "/usr/local/sbin/rdmaops"
RELEASED_COMMAND = lzma.decompress((FIXTURES / "installed/rdmaops.xz").read_bytes())
UNITS = "/etc/systemd/system"
NEW = {"change_id": "NEW"}
TIMER = {"confirm_timeout": 600}


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Runs an archive's own code in this process, against a simulated host. Each archive is compiled once."""
    directory, loaded = tmp_path_factory.mktemp("archives"), {}

    def run(archive, system, arguments):
        # The simulator raises today's error classes, which the archive must recognise as its own.
        path, modules = loaded.setdefault(archive, (directory / str(len(loaded)), {"rdmaops._errors": _errors}))
        path.write_bytes(archive)
        with (
            mock.patch.object(sys, "path", [str(path), *sys.path]),
            mock.patch.object(sys, "argv", [COMMAND, *arguments]),
        ):
            sys.modules.update(modules)
            try:
                io_module = importlib.import_module("rdmaops._io")
                io_module.System = lambda runner: io_module.simulated
                io_module.simulated = system
                with pytest.raises(SystemExit) as ending:
                    runpy.run_path(str(path), run_name="__main__")
            finally:
                modules.update({name: sys.modules.pop(name) for name in list(sys.modules) if is_from_archive(name)})
        return ending.value.code

    return run


def is_from_archive(module):
    return module.partition(".")[0] == "rdmaops"


@pytest.fixture
def bare(tmp_path, monkeypatch, archives):
    """Left alone, the simulator would run today's source, whatever file is installed."""
    host = SimHost.create(tmp_path)

    def run_installed(machine, argv):
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            return archives(host.file(argv[0]).read_bytes(), host.system(), argv[1:]), output.getvalue()

    monkeypatch.setattr(systemd, "run_command", run_installed)
    return host


def install(host, journal):
    replay_on_host(host, journal)
    put_journal(host.system(), journal)
    host.put(COMMAND, RELEASED_COMMAND, 0o755)
    assert host.file("/etc/rdmaops/intent.json").read_bytes() == (FIXTURES / "installed/intent.json").read_bytes()


@pytest.fixture
def host(bare):
    install(bare, "mlx5/confirmed.journal")
    return bare


def change(host, persist=True, **options):
    args = {"devices": ["all"], "profile": {"dscp": 24, "mtu": 4200}, "allow_disruption": True, **NEW, **options}
    succeed(host.system(), "roce_host_profile", {**args, "allow_irreversible": True})
    if persist:
        succeed(host.system(), "roce_persist", {**args, "keep_other_ports": True})
    assert cm_tos(host) == 98


def reboot(host):
    host.reboot()
    units = host.model["units"]
    assert "rdmaops-apply.service" in units and [unit["output"] for unit in units.values() if unit["rc"]] == []


def console(host, *arguments):
    rc, output = host.rdmaops(*arguments)
    assert rc == 0, output
    return output


def test_the_released_intent_applies_at_boot_under_todays_command(tmp_path):
    host = SimHost.create(tmp_path)
    for directory, pattern in (("/etc/rdmaops", "intent.json"), (UNITS, "*-apply*"), ("/etc/udev/rules.d", "*.rules")):
        for path in (FIXTURES / "installed").glob(pattern):
            host.put(f"{directory}/{path.name}", path.read_bytes())
    host.system().symlink(f"{UNITS}/rdmaops-apply.service", f"{UNITS}/multi-user.target.wants/rdmaops-apply.service")
    # Only its presence counts: the simulator runs today's source.
    host.put(COMMAND, "")
    for event in (host.reboot, host.recreate_device):
        event()
        persisted = succeed(host.system(), "roce_facts")["ansible_facts"]["roce_snapshot"]["persisted"]
        rows = [(row["setting"], row["running"]) for row in persisted["values"]]
        assert rows == [(row["setting"], row["value"]) for row in load("installed/intent.json")["values"]]
        assert (cm_tos(host), persisted["installed"], persisted["failed_units"]) == (106, True, [])


def test_an_upgrade_alone_only_makes_storage_wait_at_boot(host):
    args, released = {"devices": ["all"], "profile": {"mtu": 9000}}, host.state()
    planned = succeed(host.system(), "roce_host_profile", args)
    assert planned["plan"] == [] and host.file(COMMAND).read_bytes() == RELEASED_COMMAND
    drop_ins = f"{UNITS}/rdmaops-apply.service.d"
    assert [step["target"] for step in planned["persist_plan"]] == [drop_ins, f"{drop_ins}/before-storage.conf"]
    args = {**args, "keep_other_ports": True, **NEW}
    assert [succeed(host.system(), "roce_persist", args)["changed"] for _time in range(2)] == [True, False]
    console(host, "confirm", "NEW")
    upgraded = host.state()
    reboot(host)
    assert host.state() == upgraded
    assert "would be restored" in console(host, "rollback", "CHG1", "--check")
    console(host, "rollback", "NEW")
    assert host.state() == released


@pytest.mark.parametrize("persist", [False, True])
@pytest.mark.parametrize(
    ("timer", "undo"),
    [(True, "timer"), (True, "boot"), (True, "console"), (True, "module"), (False, "console"), (False, "module")],
)
def test_a_new_change_is_undone_and_the_released_state_boots(host, timer, undo, persist):
    before = host.state()
    change(host, persist, **(TIMER if timer else {}))
    assert host.file(COMMAND).read_bytes() != RELEASED_COMMAND
    {
        "timer": lambda: host.advance(601),
        "boot": lambda: reboot(host),
        "console": lambda: console(host, "rollback", "NEW"),
        "module": lambda: succeed(host.system(), "roce_rollback", NEW),
    }[undo]()
    assert host.state() == before and "NEW: rolled_back" in console(host, "status")
    reboot(host)
    assert host.state() == before


@pytest.mark.parametrize("options", [{}, TIMER])
def test_a_confirmed_new_change_boots_and_both_changes_roll_back_from_the_console(bare, options):
    factory = bare.state()
    install(bare, "mlx5/confirmed.journal")
    change(bare, **options)
    console(bare, "confirm", "NEW")
    changed = bare.state()
    bare.advance(601)
    reboot(bare)
    assert bare.state() == changed
    for change_id in ("NEW", "CHG1"):
        console(bare, "rollback", change_id, "--allow-disruption")
    assert bare.state() == factory


def test_the_released_command_undoes_a_new_change_where_it_cannot_be_replaced(host):
    before = host.state()
    host.refuse(COMMAND)
    change(host, persist=False)
    assert host.file(COMMAND).read_bytes() == RELEASED_COMMAND
    console(host, "rollback", "NEW")
    assert host.state() == before


@pytest.mark.parametrize("ending", ["timer", "boot", "confirm"])
def test_a_released_open_change_is_resumed_under_its_released_timer(bare, ending):
    factory = bare.state()
    install(bare, "mlx5/open.journal")
    unit = f"{UNITS}/rdmaops-recover.service"
    bare.put(unit, (FIXTURES / "installed/rdmaops-recover.service").read_bytes())
    bare.system().symlink(unit, f"{UNITS}/multi-user.target.wants/rdmaops-recover.service")
    for name, argv in load("installed/timers.json").items():
        bare.system().check(["systemd-run", f"--unit={name}", "--on-active=660", *argv])
    succeed(bare.system(), "cma_roce_tos", {"devices": "all", "tos": 96, **CHANGE})
    if ending == "confirm":
        succeed(bare.system(), "roce_change", {**CHANGE, "state": "confirmed"})
        assert (bare.model["timers"], bare.file(unit).exists(), cm_tos(bare)) == ({}, False, 96)
    else:
        bare.advance(661) if ending == "timer" else bare.reboot()
        assert bare.state() == factory
