"""Makes NumPy take its arrays' data from Tensorstow."""

from . import _core

__all__ = ["install", "last_refusal", "uninstall"]


def install() -> None:
    """Takes the place of NumPy's default allocator, in every thread, present and future.

    Arrays that exist already stay where they are. A handler that other code has set for its own
    context still comes first. A second call does no harm.
    """
    _core.numpy_use_pool(True)


def uninstall() -> None:
    """Gives new arrays back to NumPy's allocator. Those in the pool stay valid."""
    _core.numpy_use_pool(False)


def last_refusal() -> str:
    """Why the pool last refused an array on this thread, which NumPy's MemoryError cannot say."""
    return _core.numpy_last_refusal().decode(errors="replace")
