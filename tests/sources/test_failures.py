import errno
import os
import shutil
import signal
import socket
import tempfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linsep
from linsep import InputError
from linsep.sources import cluster as clusters
from linsep.sources.budget import memory_budget
from linsep.sources.dask_blocks import DaskSource
from linsep.sources.spool import Spool

SMALL = "100KB"


@pytest.fixture
def parts(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(4):
        x = rng.standard_normal(1000)
        frame = pl.DataFrame({"x": x, "y": x + rng.logistic(size=1000) > 0})
        frame.write_parquet(tmp_path / f"{index}.parquet")
        frame.write_csv(tmp_path / f"{index}.csv")
    return tmp_path


@pytest.fixture(params=["whole", "streamed", "on workers"])
def how(request):
    if request.param == "on workers":
        return {"scheduler": request.getfixturevalue("cluster")}
    return {"memory": SMALL} if request.param == "streamed" else {}


def cut_off(path):
    path.write_bytes(path.read_bytes()[:-100])


def changed(change):
    return lambda path: change(pl.read_parquet(path)).write_parquet(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_off, "2.parquet is damaged"),
        (changed(lambda frame: frame.drop("x")), "2.parquet has no column 'x'"),
        (changed(lambda frame: frame.with_columns(z=1)), "2.parquet has the column 'z'"),
        (changed(lambda frame: frame.with_columns(x=pl.lit("a"))), "2.parquet: column 'x'"),
        (
            changed(lambda frame: frame.with_columns(frame["x"].scatter(700, np.inf))),
            "2.parquet, row 701: column 'x' is infinite",
        ),
    ],
)
def test_a_bad_file_is_named(parts, how, spoil, message):
    spoil(parts / "2.parquet")
    with pytest.raises(InputError, match=message):
        linsep.fit(parts / "*.parquet", "y", **how)


def test_a_full_disk(parts, monkeypatch):
    expected = linsep.fit(parts / "*.parquet", "y")
    usage = shutil.disk_usage(parts)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    with pytest.raises(InputError, match=rf"\*.csv.*{os.strerror(errno.ENOSPC)}.*TMPDIR"):
        linsep.fit(parts / "*.csv", "y", memory=SMALL)
    # Parquet is quick enough to read again on every pass.
    model = linsep.fit(parts / "*.parquet", "y", memory=SMALL)
    assert_allclose(model.rule.coef, expected.rule.coef, rtol=1e-8)


def test_the_cache_has_no_name_to_leave_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    arrays = [np.arange(size, dtype=float) for size in (3, 0, 5000, 7)]
    spool = Spool(1000, "A test")
    for array in arrays:
        spool.append(array)
    assert not spool.is_in_memory
    assert not list(tmp_path.iterdir())
    assert [array.tolist() for array in spool] == [array.tolist() for array in arrays]


def test_killing_a_worker_in_mid_fit_changes_no_bit(parts, client, monkeypatch):
    expected = linsep.fit(parts / "*.parquet", "y", scheduler=client)
    sum_over, rounds = DaskSource.sum_over, []

    def kill_on_the_third_round(source, *arguments):
        rounds.append(None)
        if len(rounds) == 3:
            (holder, *_) = client.who_has(source.futures[:1])[source.futures[0].key]
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        return sum_over(source, *arguments)

    monkeypatch.setattr(DaskSource, "sum_over", kill_on_the_third_round)
    model = linsep.fit(parts / "*.parquet", "y", scheduler=client)
    assert len(rounds) > 3
    assert model.coefficients().equals(expected.coefficients())
    client.wait_for_workers(2)


def test_rows_stay_on_their_workers(parts, cluster, client):
    # Dask may also move work off a busy worker, which depends on timing.
    balancing = cluster.scheduler.extensions["stealing"]
    cluster.sync(balancing.stop)
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    linsep.fit(parts / "*.parquet", "y", penalty="l2", scheduler=client)
    received = client.run(lambda dask_worker: len(dask_worker.transfer_incoming_log))
    cluster.sync(balancing.start)
    assert list(received.values()) == [0, 0]


def test_a_cancelled_fit_names_the_scheduler(parts, client, monkeypatch):
    sum_over = DaskSource.sum_over

    def cancel_first(source, *arguments):
        client.cancel(source.futures)
        return sum_over(source, *arguments)

    monkeypatch.setattr(DaskSource, "sum_over", cancel_first)
    with pytest.raises(InputError, match=f"{client.scheduler.address} was lost, or cancelled"):
        linsep.fit(parts / "*.parquet", "y", scheduler=client)


def test_no_scheduler_at_the_address(parts, monkeypatch):
    monkeypatch.setattr(clusters, "_PATIENCE", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at '{address}'"):
            linsep.fit(parts / "*.csv", "y", scheduler=address)


def test_sizes():
    sizes = [memory_budget(size) for size in ("1GB", "1.5 gb", "512MiB", "20k", 2e6)]
    assert_array_equal(sizes, [10**9, 15 * 10**8, 2**29, 20_000, 2 * 10**6])
    for bad in ("lots", "4", -1, True, float("nan")):
        with pytest.raises(InputError, match="such as '1GB'"):
            memory_budget(bad)
