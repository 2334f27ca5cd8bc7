"""Lint the plugins' and roles' pages with antsibull-docs, on what the collection ships."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .sanity import copy_shipped


def main() -> int:
    # It would copy the checkout's link to itself without end.
    with tempfile.TemporaryDirectory() as scratch:
        collection = Path(scratch, "ansible_collections/rdmaops/fabric")
        copy_shipped(collection)
        environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": scratch, "PYTHONPATH": ""}
        options = ["--plugin-docs", "--skip-rstcheck", "--validate-collection-refs=self"]
        return subprocess.call(["antsibull-docs", "lint-collection-docs", *options, collection], env=environment)


if __name__ == "__main__":
    sys.exit(main())
