"""Beyond memory, against streaming learners; and on a cluster, against dask-ml and Spark."""

import functools
import os
from contextlib import contextmanager
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks import datasets
from benchmarks.logistic import Problem
from benchmarks.worker import resident_bytes
from benchmarks.workload import Contender, Workload, decades, unchanged

N_COLUMNS = 100
ROWS_PER_FILE = 1_000_000
NAMES = [f"x{j}" for j in range(N_COLUMNS)]
BATCH_ROWS = 100_000
UNPENALISED = Problem(C=np.inf)


def event_file(index: int) -> Path:
    """Columns as in tall-raw: neighbours correlated 0.9, scales 0.1 to 100, means not 0."""

    def write(path: Path) -> None:
        import polars as pl

        shared, rng = np.random.default_rng(0), np.random.default_rng([1, index])
        columns = rng.standard_normal((N_COLUMNS, ROWS_PER_FILE), np.float32)
        for j in range(1, N_COLUMNS):
            columns[j] = 0.9 * columns[j - 1] + 0.19**0.5 * columns[j]
        scores = 0.2 * shared.standard_normal(N_COLUMNS).astype(np.float32) @ columns - 1
        clicked = scores + rng.logistic(size=ROWS_PER_FILE) > 0
        columns += shared.uniform(-3, 3, (N_COLUMNS, 1))
        columns *= shared.permutation(np.geomspace(0.1, 100, N_COLUMNS))[:, None]
        frame = pl.DataFrame(dict(zip(NAMES, columns, strict=True)) | {"clicked": clicked})
        frame.write_parquet(path, compression="snappy", row_group_size=BATCH_ROWS)

    return datasets.cached_path(f"events-{index}.parquet", write)


def event_batches(files: list[Path]) -> Any:
    import polars as pl

    for file in files:
        for start in range(0, ROWS_PER_FILE, BATCH_ROWS):
            frame = pl.scan_parquet(file).slice(start, BATCH_ROWS).collect()
            yield frame.select(NAMES).to_numpy(order="c"), frame["clicked"].to_numpy()


def events_loss(files: list[Path], parameters: Any) -> float:
    return sum(UNPENALISED.objective(batch, parameters) for batch in event_batches(files))


@contextmanager
def calls_of(owner: type, name: str) -> Any:
    """Yield a list of the objects on which a method is called."""
    method, calls = getattr(owner, name), []

    def counting(*arguments: Any, **options: Any) -> Any:
        calls.append(arguments[0])
        return method(*arguments, **options)

    with patch.object(owner, name, counting):
        yield calls


def own_note(files: list[Path], result: Any) -> str:
    return result[2] if len(result) > 2 else ""


def linsep_streaming(memory: str) -> Contender:
    def run(files: list[Path]) -> Any:
        import linsep
        from linsep.readers import Table
        from linsep.sources.files import FileSource

        with calls_of(Table, "batches") as reads, calls_of(FileSource, "_results") as sums:
            model = linsep.fit(files, target="clicked", memory=memory)
        n_passes = sum(source.n_rows for source in sums) / model.training.n_rows
        note = (
            f"{len(reads)} passes over the files and {n_passes:.2g} over the cache; "
            f"the whole process peaks at {resident_bytes('VmHWM') / 1e6:,.0f} MB"
        )
        return model.rule.coef, model.rule.intercept, note

    return Contender(f"linsep, memory={memory}, to the optimum with standard errors", run)


def partial_fit(name: str, passes: Any, constant: bool = False, **options: Any) -> Contender:
    """The ladder counts passes. Columns are standardised by the first batch, which costs none.

    With averaging, scikit-learn's intercept stays far off. A `constant` column cures that.
    """

    def run(files: list[Path], n_passes: float) -> Any:
        from sklearn.linear_model import SGDClassifier

        model = SGDClassifier("log_loss", fit_intercept=not constant, random_state=0, **options)
        rows = np.ones((BATCH_ROWS, N_COLUMNS + constant), np.float32)
        mean = spread = None
        n_batches = round(n_passes * len(files) * ROWS_PER_FILE / BATCH_ROWS)
        for X, y in islice(chain.from_iterable(map(event_batches, repeat(files))), n_batches):
            if mean is None:
                mean, spread = X.mean(axis=0), X.std(axis=0)
            np.divide(np.subtract(X, mean, out=rows[:, :N_COLUMNS]), spread, rows[:, :N_COLUMNS])
            model.partial_fit(rows, y, classes=[False, True])
        coef = model.coef_[0, :N_COLUMNS].astype(float) / spread
        return coef, (model.coef_[0, -1] if constant else model.intercept_) - coef @ mean

    return Contender(name, run, passes)


def vowpal_wabbit(name: str, flags: str, passes: Any) -> Contender:
    """Writing its text format, with standardised columns, and its cache is not timed."""

    def prepare(files: list[Path]) -> Any:
        import polars as pl
        from vowpalwabbit import Workspace

        X, _ = next(event_batches(files))
        mean, spread = X.mean(axis=0), X.std(axis=0)

        def write(cache: Path) -> None:
            cells = [
                pl.format(f"{j}:{{}}", (pl.col(column) - mean[j]) / spread[j])
                for j, column in enumerate(NAMES)
            ]
            label = pl.when("clicked").then(pl.lit("1 |")).otherwise(pl.lit("-1 |"))
            lines = pl.scan_parquet(files).select(pl.concat_str(label, *cells, separator=" "))
            text = cache.with_suffix(".txt")
            lines.sink_csv(text, include_header=False)
            Workspace(f"-d {text} --cache_file {cache} --quiet").finish()

        return datasets.cached_path(f"events-{len(files)}-files.vw", write), mean, spread

    def run(prepared: Any, n_passes: int) -> Any:
        from vowpalwabbit import Workspace

        cache, mean, spread = prepared
        settings = f"--loss_function logistic --holdout_off --quiet {flags}"
        model = Workspace(f"--cache_file {cache} --passes {n_passes} {settings}")
        coef = np.array([model.get_weight(j) for j in range(N_COLUMNS)]) / spread
        return coef, model.get_weight(116060) - coef @ mean  # the constant's fixed slot

    return Contender(name, run, passes, prepare)


def streaming(name: str, title: str, n_files: int, *contenders: Contender) -> Workload:
    return Workload(
        name,
        title,
        lambda: [event_file(index) for index in range(n_files)],
        contenders,
        events_loss,
        accuracy=1e-4,
        note=own_note,
        warm_up=lambda files: files[:1],
        cap=40,
    )


@functools.cache
def dask_client() -> Any:
    from distributed import Client

    from linsep.sources.local_cluster import local_cluster

    return Client(local_cluster(2))


def on_workers(data: Any) -> Any:
    """One chunk for each worker, which suits dask-ml best."""
    import dask.array as da

    client = dask_client()
    workers = list(client.nthreads())

    def spread(values: np.ndarray) -> Any:
        chunks = np.array_split(values, len(workers))
        futures = [client.scatter(c, [w], hash=False) for c, w in zip(chunks, workers, strict=True)]
        pairs = zip(futures, chunks, strict=True)
        sent = da.concatenate([da.from_delayed(f, c.shape, c.dtype) for f, c in pairs])
        # Arrays arrive unaligned in memory, which would slow BLAS.
        (aligned := sent.map_blocks(np.copy).persist()).sum().compute()
        return aligned

    return tuple(map(spread, data))


def linsep_on_dask() -> Contender:
    ours = UNPENALISED.linsep()

    def prepare(data: Any) -> Any:
        ours.run(arrays := on_workers(data))  # the workers load their compiled code
        return arrays

    return Contender("linsep", ours.run, prepare=prepare)


def linsep_traffic() -> Contender:
    """Count every byte on the loopback interface, Dask's own messages too."""

    def run(files: list[Path]) -> Any:
        from distributed import Client

        import linsep

        client, before = dask_client(), psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        with calls_of(Client, "gather") as rounds:
            model = linsep.fit(files, target="clicked", scheduler=client)
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
        note = f"{len(rounds)} rounds, {sent / 1e6:.1f} MB over the network"
        return model.rule.coef, model.rule.intercept, note

    return Contender("linsep, with standard errors", run)


def dask_ml(solver: str, ladder: Any) -> Contender:
    def run(data: Any, tol: float) -> Any:
        from dask_ml.linear_model import LogisticRegression

        model = LogisticRegression(C=1e12, solver=solver, tol=tol, max_iter=1000).fit(*data)
        return model.coef_, model.intercept_

    return Contender(f"dask-ml {solver}", run, ladder, on_workers)


def spark(ladder: Any) -> Contender:
    """Two threads in one process: Spark is spared the traffic between workers."""

    def run(rows: Any, tol: float) -> Any:
        from pyspark.ml.classification import LogisticRegression

        model = LogisticRegression(tol=tol, maxIter=1000).fit(rows)
        return model.coefficients.toArray(), model.intercept

    def prepare(data: Any) -> Any:
        import tempfile

        import polars as pl
        from pyspark.ml.feature import VectorAssembler
        from pyspark.sql import SparkSession

        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "6g",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel("ERROR")
        with tempfile.TemporaryDirectory() as folder:
            frame = pl.DataFrame(data[0], NAMES).with_columns(label=data[1])
            for index, half in enumerate(frame.iter_slices(-(-frame.height // 2))):
                half.write_parquet(f"{folder}/{index}.parquet", compression="snappy")
            assembler = VectorAssembler(inputCols=NAMES, outputCol="features")
            rows = assembler.transform(session.read.parquet(folder)).select("features", "label")
            rows = rows.coalesce(2).localCheckpoint()
        run(rows, 1e-2)  # the JVM compiles its hot loops
        return rows

    return Contender("Spark MLlib", run, ladder, prepare)


def cluster(name: str, title: str, load: Any, peer: Contender, *more: Contender) -> Workload:
    contenders = [linsep_on_dask(), peer, *more]
    return Workload(name, title, load, contenders, UNPENALISED.objective, memory=False)


# The best settings that we found by trial, knowing the optimum.
AVERAGED = {"average": True, "penalty": None, "learning_rate": "constant", "eta0": 0.001}
TUNED = "partial_fit, averaged and tuned, with a constant column and no shuffling"

WORKLOADS = [
    streaming(
        "stream-tenth",
        "1,000,000 x 100 in Parquet (a design of 0.8 GB), no penalty; peers by passes, to 1e-4",
        1,
        linsep_streaming("1GB"),
        linsep_streaming("100MB"),
        partial_fit(TUNED, (1, 2, 3, 4, 6), constant=True, shuffle=False, **AVERAGED),
    ),
    streaming(
        "stream",
        "10,000,000 x 100 in Parquet (a design of 8 GB), no penalty; peers by passes, to 1e-4",
        10,
        linsep_streaming("1GB"),
        # The fastest comes last, so that the others are not cut short.
        vowpal_wabbit("Vowpal Wabbit, tuned", "-l 0.25", (1, 2, 4)),
        partial_fit("partial_fit, by default", (1, 2)),
        partial_fit("partial_fit, averaged and tuned", (1, 2), **AVERAGED),
        partial_fit(TUNED, (0.2, 0.3, 0.5, 1), constant=True, shuffle=False, **AVERAGED),
    ),
    Workload(
        "dask-files",
        "2,000,000 x 100 in Parquet, read in four pieces by two worker processes, no penalty",
        lambda: [event_file(0), event_file(1)],
        [linsep_traffic()],
        note=own_note,
        warm_up=unchanged,
        memory=False,
    ),
    cluster(
        "dask-ml",
        "Logistic, 1,000,000 x 100 on two Dask workers",
        datasets.tall_raw,
        dask_ml("newton", (1.0, 1e-1, 1e-2, 1e-3)),
        dask_ml("lbfgs", decades(-1, 3)),
    ),
    cluster(
        "spark",
        "Logistic, 1,000,000 x 100 on two Dask workers, against Spark on two threads",
        datasets.tall_raw,
        spark(decades(1, 9)),
    ),
]
