"""Reads and edits the dynamic linking of x86-64 programs and libraries."""

import struct
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from tools.package.toolchain import patchelf, run

_SHT_GNU_VERNEED = 0x6FFFFFFE
_SHT_GNU_VERSYM = 0x6FFFFFFF
_UNVERSIONED = 1


@dataclass(frozen=True)
class Symbol:
    name: str
    version: str  # Empty if it has none.
    defined: bool


def symbols(files: Iterable[Path]) -> set[Symbol]:
    """The dynamic symbols of all the files."""
    found = set()
    for line in run("llvm-nm", "--dynamic", "-A", "--portability", *files).splitlines():
        versioned, kind = line.rpartition(": ")[2].split()[:2]
        name, _, version = versioned.partition("@")
        if kind != "A":  # Those name versions.
            found.add(Symbol(name, version.lstrip("@"), kind not in "Uvw"))
    return found


def needed(file: Path) -> list[str]:
    return patchelf("--print-needed", file).split()


def drop_versions(file: Path, versions: Container[str]) -> None:
    """Stops the file from asking for these symbol versions.

    patchelf can clear a symbol's version, but leaves the requirement that the loader checks.
    """
    data = bytearray(file.read_bytes())
    table, entry_bytes, count = struct.unpack_from("<40xQ10xHH", data)
    # The type, offset, size, link and info of each.
    sections = [
        struct.unpack_from("<4xI16xQQII", data, table + i * entry_bytes) for i in range(count)
    ]
    by_type = {section[0]: section[1:] for section in sections}
    if _SHT_GNU_VERNEED not in by_type:
        return
    library, _, link, libraries = by_type[_SHT_GNU_VERNEED]
    strings = sections[link][1]

    dropped = set()
    for _ in range(libraries):
        entries, first, next_library = struct.unpack_from("<2xH4xII", data, library)
        kept, entry = [], library + first
        for _ in range(entries):
            index, name, next_entry = struct.unpack_from("<6xHII", data, entry)
            if data[strings + name : data.index(0, strings + name)].decode() in versions:
                dropped.add(index)
            else:
                kept.append(entry)
            entry += next_entry
        if not kept:
            raise SystemExit(f"{file.name} needs only versions that are too new of a library")
        struct.pack_into("<H", data, library + 2, len(kept))
        struct.pack_into("<I", data, library + 8, kept[0] - library)
        for entry, following in zip(kept, [*kept[1:], kept[-1]], strict=True):
            struct.pack_into("<I", data, entry + 12, following - entry)
        library += next_library

    start, size, _, _ = by_type[_SHT_GNU_VERSYM]
    for place in range(start, start + size, 2):
        if struct.unpack_from("<H", data, place)[0] in dropped:
            struct.pack_into("<H", data, place, _UNVERSIONED)
    file.write_bytes(data)
