"""Where the command is installed."""

COMMAND = "/usr/local/sbin/rdmaops"
# The file, below module_utils, that the command is built from.
HOST_ENTRY = "_console/main"
