"""Machine code on disk. A cache that is damaged, full or shared costs only a compilation."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_DIGEST_BYTES = hashlib.sha256().digest_size


class KernelCache(FunctionCache):
    """Numba's cache of one function, in which any failure is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _Entries(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first load all that its compiler knows, and SciPy, in a quarter of a second.

        Machine code needs only the runtime that counts references to arrays.
        """
        with suppress(Exception):
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


class _Entries:
    """A file for each signature, which holds its own key and checksum.

    Numba numbers its files in an index. Two processes that compile different signatures at once
    can take the same number, and a damaged file can crash the process that runs its code.
    """

    def __init__(self, stem: Path, source_stamp: Any) -> None:
        self.stem, self.source_stamp = stem, source_stamp

    def load(self, key: Any) -> Any:
        stored = self._path(key).read_bytes()
        digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            return None
        source_stamp, stored_key, code = pickle.loads(content)
        return code if (source_stamp, stored_key) == (self.source_stamp, key) else None

    def save(self, key: Any, code: Any) -> None:
        content = dumps((self.source_stamp, key, code))
        self._path(key).write_bytes(hashlib.sha256(content).digest() + content)

    def _path(self, key: Any) -> Path:
        name = hashlib.sha256(f"{numba.__version__} {key}".encode()).hexdigest()[:16]
        return Path(f"{self.stem}.{name}.nbc")
