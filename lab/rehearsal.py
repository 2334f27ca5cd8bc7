"""The simulated fabric for molecule: `create` makes one, with an open window; both actions print its state."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("create", "state"))
    parser.add_argument("directory", type=Path)
    args = parser.parse_args()
    if args.action == "create":
        variables = {**open_window(), "roce_evidence_dir": str(args.directory / "evidence")}
        Fabric.create(args.directory, hosts=3, driver=["mlx5", "bnxt_en", "ice"], variables=variables)
    print(json.dumps(Fabric(args.directory).state()))


if __name__ == "__main__":
    main()
