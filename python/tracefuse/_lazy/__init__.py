"""Lazy arrays, their sources, and calls that Dask runs."""
