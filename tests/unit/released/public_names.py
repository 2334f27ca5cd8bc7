"""The names that a checkout offers to users, one a line. It must also run on the released checkout."""

import importlib
import json
import pkgutil
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from ansible_collections.rdmaops.fabric.plugins import module_utils
from ansible_collections.rdmaops.fabric.plugins.module_utils._change.setting import Setting
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.catalogue import RULES
from lab.sim.fabric import ROOT, Fabric
from tests.support.modules import succeed


def public_names():
    with tempfile.TemporaryDirectory() as directory:
        fabric = Fabric.create(Path(directory, "fabric"), hosts=1)
        names = [*_plugins(fabric, "module", "modules"), *_plugins(fabric, "filter", "filter"), *_command(fabric)]
    names += [*_roles(), *_settings(), *(f"rule {name}" for name in RULES)]
    names += [f"playbook {path.stem}" for path in ROOT.glob("playbooks/*.yml")]
    taken = {line.split()[1] for line in names}
    variables = re.findall(r"`((?:roce|opensm)_\w+)", next(ROOT.glob("docs/**/variables.md")).read_text())
    return sorted({*names, *(f"variable {name}" for name in variables if name not in taken)})


def _plugins(fabric, kind, folder):
    names = [f"rdmaops.fabric.{path.stem}" for path in ROOT.glob(f"plugins/{folder}/[!_]*.py")]
    command = ["ansible-doc", "--json", "--type", kind, *names]
    done = subprocess.run(command, env=fabric.env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    for name, page in json.loads(done.stdout).items():
        if "Internal to" not in str(page["doc"]["description"]):
            prefix = f"{kind} {name.rpartition('.')[2]}"
            yield prefix
            yield from _options(f"{prefix} option ", page["doc"].get("options"))
            yield from _returns(f"{prefix} returns ", page["return"])


def _options(prefix, options):
    for name, option in (options or {}).items():
        yield f"{prefix}{name}"
        if option.get("required"):
            yield f"{prefix}{name} required"
        if option.get("default") is not None:
            yield f"{prefix}{name} default {json.dumps(option['default'])}"
        yield from (f"{prefix}{name} choice {choice}" for choice in option.get("choices", ()))
        yield from (f"{prefix}{name} alias {alias}" for alias in option.get("aliases", ()))
        yield from _options(f"{prefix}{name}.", option.get("suboptions") or option.get("options"))


def _returns(prefix, values):
    for name, value in (values or {}).items():
        yield f"{prefix}{name}"
        yield from _returns(f"{prefix}{name}.", value.get("contains"))


def _roles():
    for path in ROOT.glob("roles/*/meta/argument_specs.yml"):
        role = path.parents[1]
        for entry, spec in yaml.safe_load(path.read_text())["argument_specs"].items():
            if (role / f"tasks/{entry}.yml").exists():
                yield f"role {role.name} {entry}"
                yield from _options(f"role {role.name} {entry} variable ", spec.get("options"))
                # A secret is described and not validated, since Ansible's errors would quote it.
                secrets = re.findall(r"takes the secret C\((\w+)\)", str(spec.get("description")))
                yield from (f"role {role.name} {entry} variable {name}" for name in secrets)
    manual = "".join(path.read_text() for path in ROOT.glob("docs/**/*.md"))
    for entry in re.findall(r"tasks_from: (\w+)", manual):
        yield from (f"role {path.parents[1].name} {entry}" for path in ROOT.glob(f"roles/*/tasks/{entry}.yml"))


def _command(fabric):
    host = fabric.host("host1")
    succeed(host.system(), "cma_roce_tos", {"devices": "all", "tos": 96, "change_id": "CHG1", "confirm_timeout": 60})

    def usage(*words):
        command = [sys.executable, "-I", host.file("/usr/local/sbin/rdmaops"), *words, "--help"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.partition("\n\n")[0]

    overall = usage()
    yield from (f"command rdmaops {flag}" for flag in re.findall(r"--[\w-]+", overall))
    for name in re.search(r"\{(.*?)\}", overall)[1].split(","):
        yield f"command rdmaops {name}"
        for word in re.findall(r"[\w-]+", usage(name).partition("[-h]")[2]):
            yield f"command rdmaops {name} {word}"


def _settings():
    for module in pkgutil.walk_packages(module_utils.__path__, f"{module_utils.__name__}."):
        importlib.import_module(module.name)
    classes = [Setting]
    for setting in classes:
        classes += setting.__subclasses__()
        if setting.__module__.startswith(module_utils.__name__) and isinstance(getattr(setting, "name", None), str):
            yield f"setting {setting.name}"
