"""Lets code that was compiled against a new libstdc++ run on the system's older one.

A process has room for one libstdc++, and whoever loads first chooses it. So packages bring none.
They bring only the functions that the oldest supported one lacks, from the toolchain's static
library. Exceptions, streams and locales remain the process's own.
"""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools.package import elf
from tools.package.toolchain import OLDEST_RUNTIME, run

# Variables of which a second copy does no harm.
_HARMLESS = re.compile(
    r"^(DW\.ref\.|__dso_handle|__TMC_|completed\.)"  # Every library has these.
    r"|kStreams"
    r"|futex_clock_\w+_unavailable"  # A fact about the kernel.
    r"|__waitable_state"  # Pairs waits with wakes, and no atomic is shared with outside code.
)


def backport(files: Sequence[Path], library: Path) -> set[str]:
    """Frees the files of new symbol versions, and writes `library`. Returns what it defines."""
    offered = [symbol for symbol in elf.symbols(OLDEST_RUNTIME) if symbol.defined]
    old_versions = {symbol.version for symbol in offered}
    new = [
        symbol
        for symbol in elf.symbols(files)
        if symbol.version.startswith(("GLIBCXX_", "CXXABI_", "GCC_"))
        and symbol.version not in old_versions
    ]
    new_versions = {symbol.version for symbol in new}
    for file in files:
        elf.drop_versions(file, new_versions)
    missing = {symbol.name for symbol in new} - {symbol.name for symbol in offered}
    _link(sorted(missing), library)
    _refuse_state(library)
    return missing


def _link(names: Sequence[str], library: Path) -> None:
    with tempfile.NamedTemporaryFile("w") as exports:
        exports.write("{" + "".join(f"global: {name}; " for name in names) + "local: *; };")
        exports.flush()
        run(
            "clang++",
            *("-O2", "-fPIC", "-shared", "-nostdlib++", "-fuse-ld=lld", "-o", library),
            f"-Wl,-soname,{library.name},--gc-sections,-z,defs,-z,now,--no-undefined-version",
            f"-Wl,--version-script={exports.name}",
            *(f"-Wl,--undefined={name}" for name in names),
            Path(__file__).with_suffix(".cc"),
            # In this order, the archive gives only what the shared libraries lack.
            *OLDEST_RUNTIME,
            "-l:libstdc++.a",
            "-pthread",
        )


def _refuse_state(library: Path) -> None:
    """A second copy of a variable, such as a locale's, would disagree with the system's."""
    table = run("llvm-nm", "--format=sysv", "--defined-only", library)
    rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
    state = [
        row[0]
        for row in rows
        if row[-1] in (".bss", ".data", ".tbss", ".tdata") and not _HARMLESS.search(row[0])
    ]
    if state:
        raise SystemExit(
            "The code calls a part of libstdc++ that is newer than third_party/oldest_runtime.yml"
            f" and keeps state: {', '.join(state)}. Avoid that part, or, if two copies of the"
            " state do no harm, add it to _HARMLESS in tools/package/backport.py."
        )
