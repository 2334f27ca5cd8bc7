"""The lab leaves no process behind."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lab.ib.fabric import Fabric
from lab.ib.site import wait_for
from tests.support.infiniband import needs_opensm

OWNER = """
import sys, time
from lab.ib.fabric import Fabric
with Fabric(sys.argv[1]).running() as fabric:
    fabric.start_managers()
    print("up", flush=True)
    time.sleep(600)
"""

INTERRUPTED_IN_THE_BACKGROUND = """
import signal, sys
from lab.ib import __main__ as command
signal.signal(signal.SIGINT, signal.SIG_IGN)
command._run = lambda arguments: signal.raise_signal(signal.SIGINT)
sys.exit(command.main())
"""


def processes_in(directory):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes().decode(errors="replace")
        except OSError:
            continue
        found += [words] if str(directory) in words else []
    return found


@needs_opensm
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_everything_ends_with_its_owner(tmp_path, how):
    fabric = Fabric.build(tmp_path)
    command = [sys.executable, "-c", f"import signal; signal.signal(2, signal.default_int_handler){OWNER}", tmp_path]
    with subprocess.Popen(command, env=fabric.lab_environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as owner:
        try:
            assert owner.stdout.readline() == b"up\n"
            # The owner, the supervisor, ibsim and two opensm.
            assert len(processes_in(tmp_path)) == 5
        finally:
            owner.send_signal(how)
    wait_for(lambda: not processes_in(tmp_path), "the lab's processes to end")


def test_sigint_stops_a_lab_command_that_a_script_started_in_the_background(tmp_path):
    command = [sys.executable, "-c", INTERRUPTED_IN_THE_BACKGROUND, "demo"]
    done = subprocess.run(command, env=Fabric.build(tmp_path).lab_environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
