"""ONNX Runtime's sessions take their host memory from Tensorstow's pool."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import onnxruntime

from ._paths import get_library_dir

__all__ = ["install", "session_options", "uninstall"]

_PLUGIN = Path(get_library_dir()) / "libtensorstow_onnxruntime.so"
_MARK = "tensorstow.configured"
_plain_init = onnxruntime.InferenceSession.__init__


def session_options(
    options: onnxruntime.SessionOptions | None = None,
) -> onnxruntime.SessionOptions:
    """Returns `options`, or new ones, changed so that a session with them uses the pool."""
    if options is None:
        options = onnxruntime.SessionOptions()
    try:
        options.get_session_config_entry(_MARK)
    except RuntimeError:
        options.register_custom_ops_library(str(_PLUGIN))
        options.add_session_config_entry(_MARK, "1")
    return options


@functools.wraps(_plain_init)
def _pooled_init(
    self: onnxruntime.InferenceSession,
    path_or_bytes: object,
    sess_options: onnxruntime.SessionOptions | None = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    _plain_init(self, path_or_bytes, session_options(sess_options), *args, **kwargs)
    # Loading leaves the weights' first copies free in malloc's heap, where no tensor will go.
    ctypes.CDLL(None).malloc_trim(0)


def install() -> None:
    """Passes the options of every later InferenceSession through `session_options`."""
    session_options()  # An ONNX Runtime that is too old fails here.
    onnxruntime.InferenceSession.__init__ = _pooled_init


def uninstall() -> None:
    """Undoes `install`. Sessions and options that use the pool go on doing so."""
    onnxruntime.InferenceSession.__init__ = _plain_init
