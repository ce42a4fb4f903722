import subprocess
import sys

import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep.pipeline.rows.distributed import WorkerRows
from linsep.sources import cluster as clusters
from linsep.sources.dask_blocks import DaskSource

SCRIPT = """
import os, linsep

before = dict(os.environ)
print(linsep.fit("rows.parquet", "y", scheduler="local", n_jobs=1).training.n_rows)
print(os.environ.get("OMP_NUM_THREADS") == before.get("OMP_NUM_THREADS"))
"""


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.standard_normal(500)
    pl.DataFrame({"x": x, "y": x + rng.logistic(size=500) > 0}).write_parquet("rows.parquet")
    return "rows.parquet"


@pytest.fixture
def empty_cluster():
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


def test_local_workers_need_no_main_guard_and_leave_the_environment(rows, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("500\nTrue\n", "")


def test_a_cluster_without_workers_is_refused_unless_it_adapts(rows, empty_cluster, monkeypatch):
    with empty_cluster.get_client() as client:
        monkeypatch.setattr(clusters, "_PATIENCE", 0.01)
        with pytest.raises(linsep.InputError, match="has no workers"):
            linsep.fit(rows, "y", scheduler=client)
        empty_cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        model = linsep.fit(rows, "y", scheduler=client)
    assert_allclose(model.rule.coef, linsep.fit(rows, "y").rule.coef)


@pytest.mark.parametrize(
    ("door", "owner"),
    [("file", DaskSource), ("frame", WorkerRows), ("frame", DaskSource), ("estimator", DaskSource)],
)
def test_a_new_worker_notices_that_the_rows_have_changed(
    rows, empty_cluster, monkeypatch, door, owner
):
    name = "source" if owner is WorkerRows else "sum_over"
    method = getattr(owner, name)

    def after_a_loss(*arguments):
        monkeypatch.setattr(owner, name, method)
        table = pl.read_parquet(rows)
        table.with_columns(table["x"].clone().scatter(7, 0.5)).write_parquet(rows)
        for worker in list(empty_cluster.workers.values()):
            empty_cluster.sync(worker.close)
        empty_cluster.scale(2)
        return method(*arguments)

    monkeypatch.setattr(owner, name, after_a_loss)
    empty_cluster.scale(1)
    with empty_cluster.get_client() as client, pytest.raises(linsep.InputError, match="changed"):
        frame = dd.read_parquet(rows)
        if door == "estimator":
            linsep.LogisticRegression().fit(frame[["x"]], frame["y"])
        else:
            linsep.fit(rows if door == "file" else frame, "y", scheduler=client)


@pytest.mark.parametrize("option", ["groups", "time"])
def test_folds_follow_a_design_column_on_a_client(rows, client, option):
    data = pl.read_parquet(rows).with_columns(batch=pl.int_range(pl.len()) % 20)
    options = {"penalty": "l2", option: "batch"}
    model, expected = (linsep.fit(data, "y", scheduler=s, **options) for s in (client, None))
    assert model.route == expected.route
    assert_allclose(model.rule.coef, expected.rule.coef, rtol=1e-5)
