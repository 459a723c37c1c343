"""Numba kernels, which read and write arrays that their callers allocate."""
