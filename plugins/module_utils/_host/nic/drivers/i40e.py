"""Intel X722, whose RDMA driver is irdma."""

from __future__ import annotations

from .generic import Generic


class I40e(Generic):
    # irdma leaves no room for the headers.
    rdma_mtu_slack = 96
