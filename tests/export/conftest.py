"""Real engines. Each takes an exported model and a frame, and returns the rows it computes."""

import datetime
import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl
import psycopg
import pytest
from psycopg import sql

POSTGRES_TYPES = {
    pl.Float64: "float8",
    pl.Float32: "float4",
    pl.Int64: "bigint",
    pl.String: "text",
    pl.Boolean: "boolean",
    pl.Date: "date",
}


def run_duckdb(query, frame, table):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        connection.register(table, frame.to_arrow())
        cursor = connection.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def run_sqlite(query, frame, table):
    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    def stored(cell):
        return cell.isoformat() if isinstance(cell, datetime.date) else cell

    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE {quoted(table)} ({','.join(map(quoted, frame.columns))})")
        connection.executemany(
            f"INSERT INTO {quoted(table)} VALUES ({','.join('?' * frame.width)})",
            [tuple(map(stored, row)) for row in frame.rows()],
        )
        cursor = connection.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def run_postgresql(query, frame, table):
    if "LINSEP_TEST_POSTGRES" not in os.environ:
        pytest.skip("set LINSEP_TEST_POSTGRES to a PostgreSQL connection string, as .ci/run does")

    def declared(name, dtype):
        kind = POSTGRES_TYPES.get(dtype) or ("timestamptz" if dtype.time_zone else "timestamp")
        return sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(kind))

    columns = sql.SQL(",").join(declared(*pair) for pair in frame.schema.items())
    name = sql.Identifier(table)
    with psycopg.connect(os.environ["LINSEP_TEST_POSTGRES"]) as connection:
        connection.execute("SET TIME ZONE 'Asia/Tokyo'; SET standard_conforming_strings = off")
        connection.execute(sql.SQL("CREATE TEMP TABLE {} ({})").format(name, columns))
        with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(name)) as copy:
            for row in frame.rows():
                copy.write_row(row)
        cursor = connection.execute(query)
        return [column.name for column in cursor.description], cursor.fetchall()


DATABASES = {"duckdb": run_duckdb, "sqlite": run_sqlite, "postgresql": run_postgresql}


def run_onnx(model, frame):
    graph = model.export("onnx")
    onnx.checker.check_model(onnx.load_from_string(graph), full_check=True)
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])

    def tensor(series, kind):
        if kind == "tensor(string)":
            return series.cast(pl.String).fill_null("(missing)").to_numpy()
        if series.dtype.is_temporal():
            series = series.dt.epoch("us") / 86_400e6
        return series.to_numpy().astype(float)

    inputs = {each.name: tensor(frame[each.name], each.type) for each in session.get_inputs()}
    prediction, proba = session.run(["prediction", "probabilities"], inputs)
    return prediction.tolist(), proba


@pytest.fixture(params=DATABASES)
def database(request):
    """Export a model for one database, run it there, and return the names and rows."""

    def run(model, frame, table="data", **options):
        query = model.export("sql", dialect=request.param, table=table, **options)
        return DATABASES[request.param](query, frame, table)

    return run


@pytest.fixture(params=[*DATABASES, "onnx"])
def assert_same_answers(request):
    def check(model, frame):
        if request.param == "onnx":
            prediction, proba = run_onnx(model, frame)
        else:
            query = model.export("sql", dialect=request.param)
            rows = DATABASES[request.param](query, frame, "data")[1]
            prediction, proba = [row[0] for row in rows], np.array([row[1:] for row in rows])
        np.testing.assert_allclose(proba, model.predict_proba(frame), rtol=0, atol=1e-9)
        assert prediction == model.predict(frame).tolist()

    return check


@pytest.fixture
def onnx_answers():
    return run_onnx


@pytest.fixture
def sqlite_answers():
    return run_sqlite
