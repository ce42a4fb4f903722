"""A table's rows, wherever they are: in one frame, streamed, or on Dask workers."""
