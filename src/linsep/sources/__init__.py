"""Sources: the rows of a fit in memory, in files or on Dask, as blocks whose results add up."""
