"""Makes a folder of build results run anywhere, in any process. The rule in defs.bzl runs this.

Usage: python -m tools.package.relocate FOLDER [SOURCE PLACE]...
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tools.package import elf, licences
from tools.package.backport import backport
from tools.package.toolchain import PREFIX, patchelf, run

_SYSTEM = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libstdc++.so.6",
}


# Abseil's inline namespace. Its private name is as long, so mangled names stay well formed.
_ABSEIL = re.compile(r"lts_(?=20\d{6})")
_PRIVATE_ABSEIL = "tsw_"


def main(root: Path, places: Mapping[Path, Path]) -> None:
    programs = []
    for place, source in places.items():
        if _copy(source, root / place):
            programs.append(root / place)
    options = root / "include/tensorstow/abseil/absl/base/options.h"
    if options.exists():
        options.write_text(_ABSEIL.sub(_PRIVATE_ABSEIL, options.read_text()))
    _relocate(programs, root)


def _copy(source: Path, destination: Path) -> bool:
    """Says whether the file is a program or a library."""
    data = source.read_bytes()
    is_elf = data.startswith(b"\x7fELF")
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.write_bytes(data)
    destination.chmod(0o755 if is_elf else 0o644)
    return is_elf


def _relocate(own: Sequence[Path], root: Path) -> None:
    """Adds the libraries that the files need to lib/tensorstow.

    They get private names, and so do their symbols. Another Abseil or oneTBB in the process then
    neither stands in for them nor binds to them, however it was loaded.
    """
    private = root / "lib/tensorstow"
    private.mkdir(parents=True)
    bundled = _copy_needed(own, private)
    files = [*own, *bundled.values()]
    licences.gather(bundled, root / "share/licenses/tensorstow")

    additions = private / "ts_stdc++.so"
    backported = backport(files, additions)
    run("llvm-strip", *files, additions)
    for file in files:
        _rename_libraries(file, bundled)
    patchelf("--add-needed", additions.name, *filter(_is_cpp, files))
    files.append(additions)
    _rename_symbols(files, _exports(bundled.values()) | backported)
    _link_by_relative_paths(files)


def _copy_needed(own: Sequence[Path], folder: Path) -> dict[str, Path]:
    """Returns the copies by their original names."""
    present = _SYSTEM | {file.name for file in own}
    copies: dict[str, Path] = {}
    pending = list(own)
    while pending:
        file = pending.pop()
        for name in sorted(set(elf.needed(file)) - present - copies.keys()):
            source = PREFIX / "lib" / name
            if not source.exists():
                raise SystemExit(f"{file.name} needs {name}, which the toolchain lacks")
            copies[name] = folder / ("ts_" + name.removeprefix("lib"))
            _copy(source, copies[name])
            pending.append(copies[name])
    return copies


def _is_cpp(file: Path) -> bool:
    return "libstdc++.so.6" in elf.needed(file)


def _rename_libraries(file: Path, copies: Mapping[str, Path]) -> None:
    """The names keep their length, so this also reaches those that oneTBB gives to dlopen."""
    data = file.read_bytes()
    for name, copy in copies.items():
        data = data.replace(name.encode() + b"\0", copy.name.encode() + b"\0")
    file.write_bytes(data)


def _exports(libraries: Iterable[Path]) -> set[str]:
    """Leaves out the instances of templates that libstdc++ has too."""
    standard = elf.symbols([PREFIX / "lib/libstdc++.so.6"])
    return {s.name for s in elf.symbols(libraries) if s.defined} - {s.name for s in standard}


def _rename_symbols(files: Sequence[Path], names: Iterable[str]) -> None:
    # Debuggers still demangle a name that has a suffix after a dot.
    renamed = {name: name + ".ts" for name in names}
    # Code that is compiled against the shipped Abseil headers can still link to these.
    for symbol in elf.symbols(files):
        if _ABSEIL.search(symbol.name):
            renamed[symbol.name] = _ABSEIL.sub(_PRIVATE_ABSEIL, symbol.name)
    with tempfile.NamedTemporaryFile("w") as table:
        table.writelines(f"{old} {new}\n" for old, new in sorted(renamed.items()))
        table.flush()
        patchelf("--rename-dynamic-symbols", table.name, *files)


def _link_by_relative_paths(files: Sequence[Path]) -> None:
    places = {file.name: file.parent for file in files}
    for file in files:
        folders = {os.path.relpath(places[n], file.parent) for n in elf.needed(file) if n in places}
        if folders:
            # An RPATH comes before LD_LIBRARY_PATH, which may hold another libtensorstow.so.
            path = ":".join(f"$ORIGIN/{folder}" for folder in sorted(folders))
            patchelf("--force-rpath", "--set-rpath", path, file)
        else:
            patchelf("--remove-rpath", file)


if __name__ == "__main__":
    folder, *pairs = map(Path, sys.argv[1:])
    main(folder, dict(zip(pairs[1::2], pairs[::2], strict=True)))
