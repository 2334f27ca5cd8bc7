"""Running modules in-process, for tests that expect one outcome."""

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.modules import run_module


def succeed(system, name, args=None, **modes):
    result = run_module(system, name, args, **modes)
    assert not result["failed"], result["msg"]
    return result


def fail(system, name, args=None, **modes):
    result = run_module(system, name, args, **modes)
    assert result["failed"], result
    assert "unexpected" not in result["msg"], result["msg"]
    return result
