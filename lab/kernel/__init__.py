"""The real-kernel lab: two Soft-RoCE hosts and a router, as QEMU guests."""
