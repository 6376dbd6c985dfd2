"""Snapshots of trained policies: their format, where runs keep them, and their players."""
