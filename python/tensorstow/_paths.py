"""Where the package keeps its native files."""

from pathlib import Path

_FOLDER = Path(__file__).resolve().parent
COMMAND = _FOLDER / "bin" / "tensorstow"


def get_include() -> str:
    """The folder that holds tensorstow.h, for a compiler's -I."""
    return str(_FOLDER / "include")


def get_library_dir() -> str:
    """The folder that holds libtensorstow.so, for a linker's -L and rpath."""
    return str(_FOLDER / "lib")
