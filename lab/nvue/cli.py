"""The switch model's `nv` command, under the name that tests use."""

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.cli import *  # noqa: F403
