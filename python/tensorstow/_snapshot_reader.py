"""Reads a PyTorch memory snapshot from stdin, and prints the trace of one GPU.

This is a program of its own, which limits its memory and time by the size of its input.
"""

import gc
import io
import json
import pickle
import resource
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

MAX_FILE_BYTES = 2 << 30
BASE_MEMORY_BYTES = 256 << 20
MEMORY_PER_BYTE = 40
BASE_SECONDS = 2
BYTES_PER_SECOND = 2 << 20


class PlainUnpickler(pickle.Unpickler):
    """Every opcode that calls something needs a global first."""

    def find_class(self, module: str, name: str) -> NoReturn:
        wanted = f"{module}.{name}"[:100]
        raise ValueError(f"it refers to {wanted!r}, but a snapshot holds only plain values")


@dataclass(slots=True)
class Block:
    size: int
    stream: int
    lower: int | None = None  # None before the first event,
    upper: int | None = None  # and after the last.


def lower_limit(kind: int, value: int) -> None:
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or value < soft:
        resource.setrlimit(kind, (value, hard))


def load() -> Any:
    stdin = sys.stdin.buffer
    too_large = stdin.seekable() and stdin.seek(0, io.SEEK_END) > MAX_FILE_BYTES
    data = bytearray()
    if stdin.seekable():
        stdin.seek(0)
    while not too_large and (chunk := stdin.read(1 << 24)):
        data += chunk
        too_large = len(data) > MAX_FILE_BYTES
    if too_large:
        raise ValueError("it is larger than 2 GiB")
    lower_limit(resource.RLIMIT_CORE, 0)
    lower_limit(resource.RLIMIT_DATA, BASE_MEMORY_BYTES + MEMORY_PER_BYTE * len(data))
    lower_limit(resource.RLIMIT_CPU, BASE_SECONDS + len(data) // BYTES_PER_SECOND)
    if data[:64].lstrip().startswith(b"{"):
        return json.loads(data)
    return PlainUnpickler(io.BytesIO(data)).load()


def number(row: dict[str, Any], key: str, default: int | None = None) -> int:
    value = row.get(key, default)
    if type(value) is not int or not 0 <= value < 2**63:
        raise ValueError(f"an entry's {key!r} is missing, or is not a number from 0 to 2**63 - 1")
    return value


def rows(value: Any, name: str, kind: type = dict) -> list[Any]:
    if type(value) is not list or not all(type(row) is kind for row in value):
        raise ValueError(f"{name!r} is not a list of {kind.__name__}s")
    return value


def live_at_the_end(segments: list[Any], device: int) -> Iterator[tuple[int, Block]]:
    for segment in segments:
        if number(segment, "device", 0) != device:
            continue
        address = number(segment, "address")
        for block in rows(segment.get("blocks"), "blocks"):
            address, size = number(block, "address", address), number(block, "size")
            if block.get("state") != "inactive":
                yield (
                    address,
                    Block(number(block, "requested_size", size), number(segment, "stream", 0)),
                )
            address += size


def blocks_of(events: list[Any], at_the_end: dict[int, Block]) -> list[Block]:
    """The history may have begun late or lost its start, so some blocks have no `alloc`.

    A block lasts until `free_completed`, because other streams may use it until then.
    """
    blocks: list[Block] = []
    live: dict[int, Block] = {}
    seen: set[int] = set()
    # A history can be recorded without that action.
    completes = any(event.get("action") == "free_completed" for event in events)
    frees = ("free", "free_completed" if completes else "free_requested")
    for time, event in enumerate(events):
        action = event.get("action")
        if action != "alloc" and action not in frees:
            continue
        address = number(event, "addr")
        block = Block(number(event, "size"), number(event, "stream", 0))
        if address in live:
            live.pop(address).upper = time
        elif action != "alloc" and address not in seen:
            block.upper = time
            blocks.append(block)
        seen.add(address)
        if action == "alloc":
            block.lower = time
            blocks.append(live.setdefault(address, block))
    return [block for address, block in at_the_end.items() if address not in seen] + blocks


def choose_device(traces: list[Any], segments: list[Any]) -> int:
    used = {device for device, events in enumerate(traces) if events}
    used = used or {number(segment, "device", 0) for segment in segments}
    if len(used) > 1:
        raise ValueError(f"choose a device: it has {', '.join(map(str, sorted(used)[:64]))}")
    return min(used, default=0)


def convert(snapshot: Any, device: int | None) -> Iterator[str]:
    if type(snapshot) is not dict or not {"segments", "device_traces"} & snapshot.keys():
        raise ValueError("it is not a PyTorch memory snapshot")
    traces = rows(snapshot.get("device_traces", []), "device_traces", list)
    segments = rows(snapshot.get("segments", []), "segments")
    device = choose_device(traces, segments) if device is None else device
    events = rows(traces[device], "device_traces") if device < len(traces) else []
    if not events:
        raise ValueError(
            f"device {device} has no history: call torch.cuda.memory._record_memory_history() first"
        )
    blocks = blocks_of(events, dict(live_at_the_end(segments, device)))
    yield "id,lower,upper,size,stream\n"
    for index, block in enumerate(blocks):
        lower = 0 if block.lower is None else block.lower + 1
        upper = 1 + (len(events) if block.upper is None else block.upper)
        yield f"{index},{lower},{upper},{block.size},{block.stream}\n"


def main() -> None:
    gc.disable()
    try:
        sys.stdout.writelines(convert(load(), int(sys.argv[1]) if sys.argv[1:] else None))
    except MemoryError:
        sys.exit("it takes too much memory to read for its size")
    except RecursionError:
        sys.exit("it is nested too deeply")
    except ValueError as error:
        sys.exit(str(error)[:500])
    except Exception as error:  # A broken pickle can raise nearly anything.
        sys.exit(f"it is not a whole pickle of plain values: {error!r:.200}")


if __name__ == "__main__":
    main()
