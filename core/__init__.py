"""Utilities for every other package: errors, options, seeds, Numba helpers and file storage."""
