"""The simulator's builders of nodes, under the name that tests use."""

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.models import *  # noqa: F403
