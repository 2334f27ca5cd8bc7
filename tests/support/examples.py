"""A module's EXAMPLES as data."""

import importlib

import yaml


def examples_of(name):
    """The arguments of each example task that calls the module."""
    module = importlib.import_module(f"ansible_collections.rdmaops.fabric.plugins.modules.{name}")
    key = f"rdmaops.fabric.{name}"
    return [task[key] or {} for task in yaml.safe_load(module.EXAMPLES) if key in task]
