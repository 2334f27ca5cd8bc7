"""The benchmark's memory figure covers a controller's forks."""

import subprocess
import sys

import psutil

from bench.memory import peak_tree_megabytes, tree_megabytes

THREE_FORKS = """
import os, sys
shared = b"s" * 100_000_000
for _ in range(3):
    if os.fork() == 0:
        own = b"o" * 50_000_000
        os.write(1, b".")
        break
sys.stdin.read()
"""


def test_forks_add_their_own_pages_and_shared_ones_count_once():
    with subprocess.Popen([sys.executable, "-c", THREE_FORKS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(3) == b"..."
        assert 250 <= tree_megabytes(psutil.Process(parent.pid)) < 350


def test_watching_ends_with_the_child_and_keeps_its_exit_status():
    with subprocess.Popen([sys.executable, "-c", "raise SystemExit(3)"]) as child:
        peak_tree_megabytes(child.pid)
    assert child.returncode == 3
