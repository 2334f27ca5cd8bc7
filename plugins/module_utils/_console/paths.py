"""Where the command is installed."""

COMMAND = "/usr/local/sbin/rdmaops"
