"""python3 -m lab.nvue --state DIR {init,nv,serve,inject,clear-faults,advance,reboot}"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue import cli
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.errors import Refusal


def _nv(state_dir: str, argv: Sequence[str]) -> int:
    stdin = sys.stdin.read() if "/dev/stdin" in argv else ""
    rc, stdout, stderr = cli.run(state_dir, argv, stdin)
    sys.stdout.write(stdout)
    sys.stderr.write(stderr)
    return rc


def _parse(argv: Sequence[str]) -> Any:
    import argparse

    parser = argparse.ArgumentParser(prog="python3 -m lab.nvue", description="A simulated NVUE switch.")
    parser.add_argument("--state", required=True, metavar="DIR", help="the directory that holds the switch")
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="create the switch")
    init.add_argument("--release", default="5.16.5")
    init.add_argument("--hostname", default="leaf1")
    init.add_argument("--ports", default="swp1-8")
    init.add_argument("--virtual", action="store_true")
    init.add_argument("--live-links", action="store_true", help="use the netdevs of those names, and lldpd")
    init.add_argument("--config", type=json.loads, default={}, metavar="JSON")
    commands.add_parser("nv", help="run an nv command").add_argument("words", nargs=argparse.REMAINDER)
    commands.add_parser("serve", help="serve HTTPS on loopback").add_argument("--port", type=int, default=0)
    inject = commands.add_parser("inject", help="arm a fault")
    inject.add_argument("fault")
    inject.add_argument("options", type=json.loads, nargs="?", default={}, metavar="JSON")
    commands.add_parser("clear-faults", help="disarm every fault")
    commands.add_parser("advance", help="move the clock on").add_argument("seconds", type=float)
    commands.add_parser("reboot", help="return to the saved configuration")
    return parser.parse_args(argv)


def _serve(state_dir: str, port: int) -> None:
    from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.switch import Switch

    from .server import serve

    with serve(state_dir, port) as endpoint, suppress(KeyboardInterrupt):
        print(json.dumps(endpoint._asdict()), flush=True)
        while True:
            time.sleep(1)
            Switch(state_dir).advance(0)


def _manage(argv: Sequence[str]) -> int:
    from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nvue.switch import Switch

    args = _parse(argv)
    switch = Switch(args.state)
    if args.command == "nv":
        return _nv(args.state, args.words)
    if args.command == "init":
        Switch.create(
            args.state, args.release, args.hostname, [args.ports], args.virtual, args.config, live_links=args.live_links
        )
    elif args.command == "serve":
        _serve(args.state, args.port)
    elif args.command == "inject":
        switch.inject(args.fault, **args.options)
    elif args.command == "advance":
        switch.advance(args.seconds)
    elif args.command == "reboot":
        switch.reboot()
    else:
        switch.clear_faults()
    return 0


def main(argv: Sequence[str]) -> int:
    try:
        # `nv` skips argparse and the test handle: under emulation every import shows.
        if list(argv[0:3:2]) == ["--state", "nv"]:
            return _nv(argv[1], argv[3:])
        return _manage(argv)
    except (OSError, ValueError, Refusal) as error:
        print(f"lab.nvue: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
