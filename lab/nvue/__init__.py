"""The program and the REST server of the collection's NVUE switch model."""

import os
import sys

# So that `python3 -m lab.nvue` needs no environment.
sys.path.append(os.path.normpath(f"{__file__}/../../../playbooks/collections"))
