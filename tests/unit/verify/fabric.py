"""Ports and options for tests of the controller's side."""

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import Variables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.options import read_options
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.verify.pairing import Endpoint


def options(hosts=("host1", "host2", "host3"), **variables):
    return read_options(Variables(variables.get), hosts)


def port(host, nic=0, leaf=None, **fields):
    number = int(host.removeprefix("host")) * 32 + nic * 4
    network = f"198.18.{number >> 8}.{number & 255}"
    defaults = {"address": f"198.18.{number >> 8}.{(number & 255) + 1}", "subnet": f"{network}/30", "routed": True}
    return Endpoint(
        host, **{"device": f"mlx5_{nic}", "port": 1, "netdev": f"eth{nic}", "leaf": leaf, **defaults, **fields}
    )


def names(count):
    return [f"host{number}" for number in range(1, count + 1)]
