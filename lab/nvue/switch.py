"""The switch model's handle, under the name that tests use."""

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.switch import *  # noqa: F403
