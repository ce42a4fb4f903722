"""Signals and closed streams give no traceback, and leave no partial file."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import linsep

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and devices")
PATIENCE = 60  # seconds
LINSEP = [sys.executable, "-m", "linsep"]

# A program that gets a signal while it writes a file. `stop` is one of the ways to get it.
WRITER = """
import signal, sys, time
from linsep.base.program import run_to_its_end
from linsep.base.atomic import replacing

def plainly():
    signal.raise_signal(number)

class in_a_destructor:
    def __del__(self):
        plainly()

def as_another_error():
    try:
        plainly()
    except BaseException as error:
        raise RuntimeError from error

def twice():
    try:
        plainly()
    finally:
        plainly()
        print("cleaned up", file=sys.stderr)

def main():
    with replacing("out") as file:
        file.write(b"half")
        stop()
        for _ in range(patience * 100):
            time.sleep(0.01)

number, stop, patience = int(sys.argv[1]), globals()[sys.argv[2]], int(sys.argv[4])
signal.signal(number, getattr(signal, sys.argv[3]))
run_to_its_end(main)
"""


def write(number, way, disposition="SIG_DFL", patience=PATIENCE):
    command = [sys.executable, "-c", WRITER, str(number.value), way, disposition, str(patience)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "way", "said"),
    [
        ("SIGINT", "plainly", "Interrupted.\n"),
        ("SIGHUP", "twice", "cleaned up\n"),
        ("SIGTERM", "in_a_destructor", ""),
        ("SIGTERM", "as_another_error", ""),
    ],
)
def test_a_signal_ends_the_program_wherever_it_lands(name, way, said):
    done = write(signal.Signals[name], way)
    assert (done.returncode, done.stderr) == (128 + signal.Signals[name], said)
    assert not list(Path().iterdir())


def test_nohup_is_honoured():
    assert write(signal.SIGHUP, "plainly", "SIG_IGN", patience=0).returncode == 0
    assert Path("out").read_text() == "half"


@pytest.fixture
def model(table):
    table.write_csv("rows.csv")
    linsep.fit(table, "y").save("model")


def test_ctrl_c_ends_a_wait_for_standard_input_and_removes_its_copy(model, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    with subprocess.Popen(
        [*LINSEP, "predict", "model", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(temporary)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdin.write(b"a,b\n" + b"1,2\n" * 100_000)  # more than a pipe holds, so it is read
        child.stdin.flush()
        time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 130
        assert child.stderr.read() == b"Interrupted.\n"
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("predict model rows.csv | true", 0, ""),
        ("summary model >&-", 1, "Error: Bad file descriptor.\n"),
        ("--help > /dev/full", 1, "Error: Standard output cannot be written: No space left"),
        ("predict model rows.csv -o scores.csv <&- >&- 2>&-", 0, ""),
    ],
)
def test_closed_and_full_streams(model, command, status, said):
    line = f'"$@" {command}'
    done = subprocess.run(["sh", "-c", line, "sh", *LINSEP], capture_output=True, text=True)
    assert done.returncode == status
    assert done.stderr.startswith(said)
    assert len(done.stderr.splitlines()) == len(said.splitlines())
