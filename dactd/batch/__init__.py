"""Labels files, locally or on a Dask cluster."""
