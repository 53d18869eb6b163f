"""Output files."""

import os
from pathlib import Path

from ._arguments import FilePath


def writable(path: FilePath) -> Path:
    """Refuses a mistyped output before the work, and returns a path that survives chdir."""
    full = Path(path).absolute()
    if full.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not full.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {full.parent}")
    if not os.access(full if full.exists() else full.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: permission denied")
    return full


def same_file(first: FilePath, second: FilePath) -> bool:
    return Path(first).resolve() == Path(second).resolve()


def write_whole(path: FilePath, contents: bytes) -> None:
    """Replaces a file whole or not at all. A pipe or a terminal is written to."""
    if Path(path).exists() and not Path(path).is_file():
        Path(path).write_bytes(contents)
        return
    target = writable(path).resolve()
    draft = target.with_name(f".tensorstow-{os.urandom(8).hex()}")
    try:
        draft.write_bytes(contents)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
