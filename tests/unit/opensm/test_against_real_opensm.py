"""Our reading of a file against the tables that a freshly started opensm programs from it."""

import itertools
import re

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.model import Policy, Port, guid_text, open_fabric
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.partitions_input import parse_partitions
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.partitions_reader import Rejected, read_partitions
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.partitions_writer import render_partitions
from lab.ib.cabling import HOSTS, SWITCHES
from lab.ib.fabric import Fabric
from tests.support.infiniband import GUID, ISOLATED_TABLES, STORAGE, needs_opensm
from tests.support.partition_files import partition_file

pytestmark = needs_opensm


@pytest.fixture(scope="module")
def fabric(tmp_path_factory):
    with Fabric.build(tmp_path_factory.mktemp("ib")).running() as fabric:
        yield fabric


def programmed(fabric, data, *arguments):
    """Whether opensm accepted the file, and the tables afterwards."""
    path, log = fabric.directory / "partitions.conf", fabric.directory / "once.log"
    path.write_bytes(data)
    argv = ["opensm", "--once", "-e", "-F", "/dev/null", "-P", str(path), "-f", str(log), *arguments]
    fabric.site.run("sm1", argv)
    assert "SUBNET UP" in log.read_text()
    return "Partition configuration in error" not in log.read_text(), fabric.tables()


def predicted(fabric, data, allow_both=False):
    try:
        accepted, partitions = True, read_partitions(data).partitions
    except Rejected:
        accepted, partitions = False, open_fabric()
    policy = Policy(partitions, allow_both)
    ports = {name: Port(guid_text(guid), "adapter", name == "sm1") for name, guid in fabric.site.hosts.items()}
    ports.update({name: Port(guid_text(guid), "switch") for name, guid in SWITCHES.items()})
    return accepted, {name: policy.table(port) for name, port in ports.items()}


def is_predictable(data):
    """False where opensm reads memory that nothing has set. The reader warns of, or rejects, every such file."""
    try:
        return not read_partitions(data).unpredictable
    except Rejected as error:
        return not error.unpredictable


@pytest.mark.slow
def test_200_generated_files(fabric):
    files = ((seed, partition_file(seed)) for seed in itertools.count())
    verdicts, outcomes = [], set()
    for seed, data in itertools.islice((item for item in files if is_predictable(item[1])), 200):
        allow_both = seed % 10 == 0
        if allow_both:
            # opensm can miss the second form of 0x7fff in a table that an earlier file has reordered.
            programmed(fabric, b"Default=0x7fff : ALL=full ;")
        real = programmed(fabric, data, *(["--allow_both_pkeys"] if allow_both else []))
        assert predicted(fabric, data, allow_both) == real, f"seed {seed}:\n{data.decode()}"
        verdicts.append(real[0])
        outcomes.add(repr(real))
    assert verdicts.count(False) >= 25
    assert len(outcomes) >= 120


def test_third_party_samples(reference, tmp_path):
    samples = sorted((reference / "opensm-samples").glob("*.partitions.conf"))
    assert len(samples) >= 5
    named = {int(guid, 16) for path in samples for guid in re.findall(r"0x[0-9a-f]{6,}\b", path.read_text())}
    # ibsim also files each adapter under its node GUID, one below its port's, so neighbours need separate runs.
    for parity in (0, 1):
        hosts = {**HOSTS, **{f"named{guid:x}": guid for guid in sorted(named) if guid % 2 == parity}}
        with Fabric.build(tmp_path / str(parity), hosts=hosts).running() as fabric:
            for path in samples:
                assert predicted(fabric, path.read_bytes()) == programmed(fabric, path.read_bytes()), path.name


@pytest.mark.parametrize("indent", range(4))
def test_a_lone_semicolon_depends_on_leftovers(fabric, indent):
    data = f"Default=0x7fff : ALL, SELF=full ;\nstorage=0x10 :\n  ALL=full\n{' ' * (indent * 3)};\n".encode()
    assert predicted(fabric, data) == programmed(fabric, data)


def test_adopting_a_file_keeps_its_tables(fabric):
    adopted = 0
    for data in map(partition_file, range(300, 340)):
        try:
            reading = read_partitions(data)
            rewritten = render_partitions(parse_partitions([item.as_dict() for item in reading.partitions]))
        except InvalidInput as error:
            assert re.search("reject the whole file|SELF is limited|choose another name", str(error))
            continue
        accepted, tables = programmed(fabric, rewritten.encode())
        before = predicted(fabric, data)[1]
        # The one difference: the master is made a full member of the default partition.
        before["sm1"] = before["sm1"] - {0x7FFF} | {0xFFFF}
        assert accepted and tables == before, data.decode()
        adopted += 1
    assert adopted >= 15


def test_2000_members_are_accepted(fabric):
    others = [f"{0x0002C90400000000 + number:#x}" for number in range(998)] + list(range(1, 1000))
    partition = {**STORAGE, "limited": [GUID["compute1"], *others, GUID["compute2"]]}
    partitions = parse_partitions([partition])
    assert len(partitions[1].members) == 2000
    assert programmed(fabric, render_partitions(partitions).encode()) == (True, ISOLATED_TABLES)
