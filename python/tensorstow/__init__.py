"""Tensorstow: the memory layer of a machine-learning runtime."""

from ._paths import get_include, get_library_dir

__all__ = ["get_include", "get_library_dir"]
