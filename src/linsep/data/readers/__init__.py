"""Files and frames in, Polars frames with parsed columns out."""

from linsep.data.readers.opening import open_table
from linsep.data.readers.options import READ_OPTIONS
from linsep.data.readers.reading import Reading
from linsep.data.readers.table import Table

__all__ = ["READ_OPTIONS", "Reading", "Table", "open_table"]
