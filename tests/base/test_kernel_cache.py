"""Whatever happens to the cache of compiled code, kernels give the right answer."""

import errno
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from linsep import InputError
from linsep.base.compiled import kernel
from linsep.designs import Dense, tile_kernels


def new_kernel():
    """The kernel as a new process has it, before its first call."""

    def double(x):
        return x + x

    return kernel(double)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def flipped(content):
    middle = len(content) // 4
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-50], flipped])
def test_a_damaged_entry_is_compiled_again_and_repaired(damage):
    new_kernel()(1)
    (file,) = Path().rglob("*.nb?")
    file.write_bytes(damage(file.read_bytes()))
    for n_hits in (0, 1):
        double = new_kernel()
        assert double(21) == 42
        assert double.stats.cache_hits.total() == n_hits


def test_the_code_of_another_signature_is_never_run():
    double = new_kernel()
    double(1), double(1.0)
    one, other = Path().rglob("*.nb?")
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    one.write_bytes(contents[1])
    double = new_kernel()
    assert (double(2**60 + 1), double(0.25)) == (2**61 + 2, 0.5)


def test_a_full_disk_costs_only_the_cache(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert new_kernel()(21) == 42


def test_kernels_that_python_cannot_run_are_refused_without_the_compiler(monkeypatch):
    monkeypatch.setattr(tile_kernels, "IS_DISABLED", True)
    with pytest.raises(InputError, match="unset NUMBA_DISABLE_JIT"):
        tile_kernels.tiles_of(Dense(np.ones((2, 2))))


def test_cached_code_allocates_arrays_in_a_process_that_never_loads_the_compiler():
    Path("job.py").write_text(
        "import sys, numpy as np\n"
        "from linsep.base.compiled import kernel\n"
        "def squares(n): return np.arange(n) ** 2\n"
        "print(kernel(squares)(4).sum(), 'numba.np.linalg' in sys.modules)"
    )
    printed = [subprocess.check_output([sys.executable, "job.py"], text=True) for _ in range(2)]
    assert printed[0] == "14 True\n"
    assert printed[1] == "14 False\n"
