"""Limits on cores and memory are obeyed, and the host's own are left alone."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401 (it loads a second BLAS)
import threadpoolctl

from linsep.base import blas, machine
from linsep.base.blas import serial_blas
from linsep.base.threads import parallel_map, thread_count
from linsep.sources.budget import memory_budget


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Pretend to run on 64 cores, under the control groups that some files describe."""

    def describe(membership, files):
        for name, content in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for name in ("_cpu_quotas", "_memory_limits"):
        monkeypatch.setattr(machine, name, getattr(machine, name).__wrapped__)
    return describe


def test_the_tightest_limit_of_nested_groups_holds(container):
    files = {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}
    files |= {"pod/memory.max": 300_000_000, "pod/job/memory.max": "max"}
    container("0::/pod/job", files | {"pod/memory.stat": "anon 100000000\nfile 150000000"})
    assert (thread_count(None), thread_count(-2), thread_count(8)) == (3, 2, 8)
    assert memory_budget(None) == 100_000_000


def test_version_1_groups_of_which_a_container_sees_only_its_own(container):
    files = {"cpu/cpu.cfs_quota_us": 50_000, "cpu/cpu.cfs_period_us": 100_000}
    files |= {"memory/memory.limit_in_bytes": 200_000_000}
    container("4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/", files)
    assert (thread_count(None), memory_budget(None)) == (1, 100_000_000)


@pytest.mark.parametrize(
    ("value", "count"), [("4", 4), ("3,2", 3), ("100", 64), ("", 64), ("0", 64), ("all", 64)]
)
def test_omp_num_threads_lowers_the_default(container, monkeypatch, value, count):
    container("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100_000})
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count(None) == count


def test_work_goes_on_after_python_has_closed_the_pools(monkeypatch):
    closed = ThreadPoolExecutor(2)
    closed.shutdown()
    monkeypatch.setattr("linsep.base.threads._pool", lambda _: closed)
    assert parallel_map(abs, [-1, -2, 3], 2) == [1, 2, 3]


def blas_threads():
    pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.fixture
def three_threads():
    """A setting of the host's that lasts beyond the thread that made it."""
    with ThreadPoolExecutor(1) as host:
        limits = host.submit(threadpoolctl.threadpool_limits, 3, "blas").result()
    if blas_threads() != {3}:
        pytest.skip("this BLAS has no process-wide count")
    yield
    with ThreadPoolExecutor(1) as host:
        host.submit(limits.restore_original_limits).result()


def test_the_last_of_overlapping_fits_restores_blas(three_threads):
    first, second = serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {3}


def test_the_host_can_set_limits_from_any_thread_during_and_after_a_fit(three_threads):
    with serial_blas(), ThreadPoolExecutor(1) as host:
        host.submit(threadpoolctl.threadpool_limits, 2, "blas").result()
    assert blas_threads() == {2}


def test_a_library_with_a_count_for_each_thread_is_held_on_each(monkeypatch):
    class Library(threading.local):
        filepath, count = "mkl", 4

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library = Library()
    monkeypatch.setattr(blas, "_libraries", lambda _: ([], [library]))
    assert parallel_map(lambda _: library.count, range(8), 2) == [1] * 8
    assert library.count == 4
