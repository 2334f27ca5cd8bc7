"""Real opensm on a simulated InfiniBand subnet: python -m lab.ib COMMAND."""

from __future__ import annotations

import argparse
import importlib
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from . import scenario
from .demo import demo
from .fabric import Fabric
from .site import SEARCH_PATH, LabError, wait_for

_TOOLS = ("opensm", "ibsim", "ibsim-run", "smpquery", "setpriv")


def _molecule_test() -> int | None:
    """The `molecule test` that this runs under, if any. Its end, however it comes, is to end the lab."""
    pid = os.getppid()
    while pid > 1:
        words = [os.path.basename(word) for word in Path(f"/proc/{pid}/cmdline").read_text().split("\0")]
        if "molecule" in words and "test" in words:
            return pid
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
    return None


def _up(directory: Path) -> None:
    if directory.exists() and any(directory.iterdir()):
        raise LabError(f"{directory} is not empty; take that lab down, or choose another directory")
    fabric = Fabric.build(directory)
    evidence = {"roce_evidence_dir": str(fabric.directory / "evidence")}
    fabric.write_inventory({**scenario.VARIABLES, **scenario.window(), **evidence}, **scenario.HOST_VARIABLES)
    try:
        fabric.start(_molecule_test())
        fabric.start_managers()
    except BaseException:
        fabric.stop()
        raise
    print(fabric.inventory)


def _down(directory: Path) -> None:
    if (directory / "lab.json").exists():
        fabric = Fabric(directory)
        fabric.stop()
        wait_for(lambda: fabric.site.socket_name not in Path("/proc/net/unix").read_text(), "the lab to end")
        shutil.rmtree(directory)


def _rdmaops(fabric: Fabric, host: str, arguments: Sequence[str]) -> int:
    """The very archive that a module installed on the host."""
    system = fabric.system(host)
    sys.path.insert(0, system.path("/usr/local/sbin/rdmaops"))
    command = importlib.import_module("rdmaops._console.main")
    vars(command)["System"] = lambda runner: system
    return int(command.main(arguments))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m lab.ib", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="partition the subnet, fail over and roll back")
    for name, text in (
        ("up", "start a lab in an empty directory and print its inventory's path; it ends after four hours"),
        ("down", "stop a lab and remove its directory"),
        ("show", "print the managers, pkey tables and paths"),
        ("check-isolated", "fail unless compute nodes reach only storage, before, during and after a failover"),
        ("check-restored", "fail unless the files and tables are as installed"),
        ("rdmaops", "run a host's rdmaops command"),
    ):
        command = commands.add_parser(name, help=text)
        command.add_argument("directory", type=Path)
    command.add_argument("host")
    command.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser


def _run(args: argparse.Namespace) -> int:
    missing = [tool for tool in _TOOLS if not shutil.which(tool, path=SEARCH_PATH)]
    if missing and args.command != "down":
        raise LabError(f"{', '.join(missing)} not found; install opensm, ibsim-utils, infiniband-diags and util-linux")
    if args.command == "demo":
        demo()
    elif args.command in ("up", "down"):
        (_up if args.command == "up" else _down)(args.directory)
    elif not (args.directory / "running").exists():
        raise LabError(f"no lab runs in {args.directory}; start one with `up`")
    elif args.command == "rdmaops":
        return _rdmaops(Fabric(args.directory), args.host, args.arguments)
    else:
        fabric = Fabric(args.directory)
        if args.command == "check-isolated":
            scenario.require_isolated(fabric, "sm1")
            scenario.fail_over(fabric)
            scenario.fail_back(fabric)
        elif args.command == "check-restored":
            scenario.require_as_installed(fabric)
        print(scenario.describe(fabric))
    return 0


def main() -> int:
    # A script's background job starts with SIGINT ignored.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    try:
        return _run(_parser().parse_args())
    except LabError as error:
        print(f"lab.ib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
