"""The benchmark's memory figure."""

import subprocess

import pytest

from bench import memory


def test_process_pages_count_and_the_file_cache_does_not(tmp_path):
    meminfo = tmp_path / "meminfo"
    meminfo.write_text("Cached:   900000 kB\nAnonPages:  200000 kB\nPageTables:  50000 kB\nHugePages_Total:  0\n")
    assert memory.held_megabytes(meminfo) == pytest.approx(256)


def test_this_kernel_has_the_fields():
    assert memory.held_megabytes() > 1


def test_the_peak_is_kept_until_the_child_ends_and_so_is_its_exit_status(monkeypatch):
    samples = [100, 700, 300]
    with subprocess.Popen(["sh", "-c", "cat; exit 3"], stdin=subprocess.PIPE) as child:

        def sample():
            if samples:
                return samples.pop(0)
            child.stdin.close()
            return 200

        monkeypatch.setattr(memory, "held_megabytes", sample)
        assert memory.peak_held_megabytes(child.pid) == 700
    assert child.returncode == 3
