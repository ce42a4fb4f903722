"""A forked child gives the parent's answer or an error that says what to do. It never hangs."""

import multiprocessing
import subprocess
import sys
import threading

import numpy as np
import pytest

import linsep
from linsep import GaussianNB, LogisticRegression, OneVsOneClassifier
from linsep.designs import Dense
from linsep.sources.source import Block, MemorySource

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
PATIENCE = 60  # seconds


def in_a_child(work):
    """What a forked child returns, or the message of its error."""

    def report():
        try:
            sender.send(work())
        except linsep.InputError as error:
            sender.send(str(error))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=report)
    child.start()
    sender.close()
    try:
        assert receiver.poll(PATIENCE), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize(
    "work",
    [
        lambda model, table: model.summary(),
        lambda model, table: model.strongest(),
        lambda model, table: model.refit(table),
        lambda model, table: model.report("report.html"),
        lambda model, table: GaussianNB().fit(table, table["y"]),
        lambda model, table: OneVsOneClassifier(GaussianNB()).fit(table, table["y"]),
    ],
)
def test_work_with_polars_is_refused_after_the_parent_has_used_it(table, work):
    table.write_csv("rows.csv")
    model = linsep.fit("rows.csv", "y")
    assert "get_context('spawn')" in in_a_child(lambda: work(model, table))


def test_estimators_work_on_arrays_after_the_parent_has_used_polars(table):
    X, y = table.select("a", "b").to_numpy(), table["y"].to_numpy()
    expected = LogisticRegression().fit(X, y).coef_
    assert np.array_equal(in_a_child(lambda: LogisticRegression().fit(X, y).coef_), expected)


def test_a_child_can_compile_though_the_parent_was_compiling():
    from numba.core.compiler_lock import global_compiler_lock

    from linsep.base.compiled import kernel

    def compile_for_a_moment():
        with global_compiler_lock:
            has_begun.set()
            threading.Event().wait(0.2)

    has_begun = threading.Event()
    threading.Thread(target=compile_for_a_moment).start()
    has_begun.wait()
    assert in_a_child(lambda: kernel(lambda x: x + 1)(1)) == 2


def test_a_child_can_fit_though_the_parent_was_in_the_middle_of_a_fit():
    class Stalled(MemorySource):
        def sum_over(self, *_):
            has_begun.set()
            may_end.wait()

    has_begun, may_end = threading.Event(), threading.Event()
    X, y = np.arange(4.0)[:, None], np.array([0, 1, 0, 1])
    source = Stalled(Block(Dense(X), y), [0, 1])
    threading.Thread(target=lambda: source.totals).start()
    has_begun.wait()
    try:
        assert in_a_child(lambda: LogisticRegression().fit(X, y).converged_)
    finally:
        may_end.set()


def test_a_server_may_load_a_model_and_then_fork(table):
    table.write_csv("rows.csv")
    linsep.fit(table, "y").save("model.linsep")
    script = f"""
import os, signal, linsep
model = linsep.load("model.linsep")
if os.fork() == 0:
    signal.alarm({PATIENCE})
    print(len(model.predict("rows.csv")), flush=True)
    os._exit(0)
os.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == f"{table.height}\n", done.stderr
