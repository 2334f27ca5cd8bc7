"""The real-kernel lab: two Soft-RoCE hosts on different subnets, and the switch that routes between them."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import sys
from pathlib import Path

from tools import packages

from . import demo
from .inventory import ADDRESSES, DEVICE, GUESTS
from .lab import Lab, start_lab
from .state import fabric_state
from .support import CHECKOUT, LabError, cache_dir, locked, progress

USAGE = """
The lab is up. Both hosts have RDMA-CM at RoCE v1 with ToS 0, and RoCE is off on leaf1.

  Inventory  {inventory}
  Set up     cd {checkout} && . .venv/bin/activate && export ANSIBLE_COLLECTIONS_PATH=$PWD/playbooks/collections
  Audit      ansible-playbook -i {inventory} rdmaops.fabric.audit
  Log in     {command} ssh host1    (or host2, leaf1)
  Traffic    on host2: ib_write_bw -d {device} -R    on host1: ib_write_bw -d {device} -R {server}
  Start over {command} reset
  Stop       {command} down"""


def lab_at(link: Path) -> Lab | None:
    return Lab(link.resolve()) if link.is_dir() else None


def down(link: Path) -> None:
    lab = lab_at(link)
    if lab:
        lab.stop()
    link.unlink(missing_ok=True)


def up(link: Path) -> None:
    lab = lab_at(link)
    if lab and lab.running():
        print(f"The lab is already up, and was left as it is. Its inventory is {link / lab.inventory.name}")
        return
    down(link)
    packages.ensure("lab")
    lab = start_lab(detach=True)
    link.symlink_to(lab.directory)
    name = link.name.partition("-")[2]
    command = "python -m lab.kernel" + ("" if name == "default" else f" --name {name}")
    places = {"inventory": link / lab.inventory.name, "checkout": CHECKOUT}
    print(USAGE.format(command=command, device=DEVICE, server=ADDRESSES["host2"], **places))


def running_lab(link: Path) -> Lab:
    lab = lab_at(link)
    if not lab or not lab.running():
        raise LabError("The lab is not up. Start it with `make lab-up`.")
    return lab


def lab_name(text: str) -> str:
    if not re.fullmatch(r"\w{1,32}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not 1 to 32 letters, digits or underscores")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m lab.kernel", description=__doc__)
    parser.add_argument("--name", type=lab_name, default="default", help="keep this lab apart from others")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("up", help="start the lab and leave it running")
    actions.add_parser("down", help="stop it")
    actions.add_parser("reset", help="return it to its starting state")
    actions.add_parser("inventory", help="print the path of its inventory")
    actions.add_parser("state", help="print its nodes' settings as JSON, to compare before and after")
    actions.add_parser("demo", help="run the change window in a lab of its own")
    login = actions.add_parser("ssh", help="log in to a guest, or run a command there")
    login.add_argument("guest", choices=GUESTS)
    login.add_argument("command", nargs=argparse.REMAINDER)
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> None:
    link = cache_dir() / f"up-{arguments.name}"
    if arguments.action == "demo":
        packages.ensure("lab")
        demo.run(Path.cwd())
    elif arguments.action == "ssh":
        os.execvp("ssh", [*running_lab(link).ssh_command(arguments.guest), *arguments.command])
    elif arguments.action == "state":
        print(json.dumps(fabric_state(running_lab(link)), indent=2))
    elif arguments.action == "inventory":
        print(link / running_lab(link).inventory.name)
    else:
        with locked(link.with_suffix(".lock")):
            if arguments.action in ("down", "reset"):
                progress("Stopping the lab" if link.is_dir() else "The lab is not up")
                down(link)
            if arguments.action in ("up", "reset"):
                up(link)


def main() -> None:
    arguments = parse_arguments()
    # A script's background job starts with SIGINT ignored.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        run(arguments)
    except (LabError, packages.PackageError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Interrupted; the guests that this command started are stopped.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
