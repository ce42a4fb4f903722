"""Files and frames in, Polars frames with parsed columns out."""

from linsep.model.reading import Reading
from linsep.readers.opening import open_table
from linsep.readers.options import READ_OPTIONS
from linsep.readers.table import Table

__all__ = ["READ_OPTIONS", "Reading", "Table", "open_table"]
