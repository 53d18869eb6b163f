"""`python -m tensorstow run`: an unchanged script, with its frameworks' memory from Tensorstow."""

import argparse
import atexit
import builtins
import functools
import importlib
import os
import pkgutil
import runpy
import sys
import tempfile
from collections.abc import Callable, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from . import _command, _core, numpy
from ._arguments import HOST, device_name, to_bytes, to_device
from ._files import same_file, writable
from ._import_hooks import after_import
from ._runtime import default_runtime, has_cuda_driver

_FRAMEWORKS = ("numpy", "torch", "cupy", "onnxruntime")
_installed: set[str] = set()


def main(arguments: list[str]) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    # argparse leaves what follows a "--" to the script, even after -m.
    words = options.script if options.module is None else options.module + options.script
    if options.module is None and words[:1] == ["--"]:
        words = words[1:]
    if not words:
        parser.error("name a script, or a module after -m")
    try:
        device = to_device(options.device)
        if device != HOST and options.host_only:
            raise ValueError("--host-only leaves GPUs alone, so --device cannot name one")
        if device != HOST and not has_cuda_driver():
            raise ValueError(f"--device {options.device}: no NVIDIA driver was found")
        if options.module is None:
            Path(words[0]).stat()
        budgets = {} if options.budget is None else {device: to_bytes(options.budget)}
        if options.trace or options.html:
            _record(options, device, words[0])
    except (ValueError, OSError, RuntimeError, LookupError, MemoryError) as error:
        parser.exit(2, f"tensorstow: {error}\n")
    watch_imports(budgets, options.host_only)
    try:
        _execute(words, as_module=options.module is not None)
    except SystemExit:
        raise
    except BaseException as error:
        _hide_own_frames(error)
        raise


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tensorstow run",
        usage="%(prog)s [OPTION...] (SCRIPT | -m MODULE) [ARGUMENT...]",
        description="Runs a program whose frameworks take their memory from Tensorstow.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--budget", metavar="SIZE", help="the most memory to hold, such as 8GiB")
    add("--trace", metavar="FILE", help="record allocations, for replay and plan")
    add("--html", metavar="FILE", help="draw the allocations, as one offline page")
    add("--device", default="cpu", help="what those three apply to: cpu (the default) or cuda:N")
    add("--host-only", action="store_true", help="leave GPU and pinned memory to the frameworks")
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    add("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _when_used(device: int, action: Callable[[str], None]) -> None:
    """Calls `action` with the device's name: now for the host, and for a GPU once CUDA starts."""
    call = functools.partial(action, device_name(device))
    if device == HOST:
        call()
    else:
        default_runtime._deferred.append(call)


def watch_imports(budgets: Mapping[int, int | None], host_only: bool) -> None:
    """Installs each adaptor when its framework is imported, here and in spawned workers."""
    for device, limit in budgets.items():
        _when_used(device, functools.partial(default_runtime.set_budget, limit))
    for name in _FRAMEWORKS:
        install = functools.partial(_install, name, host_only)
        after_import(name, install)
        # An adaptor that imports its framework cannot be installed until its own import ends.
        after_import(f"tensorstow.{name}", install)
    after_import("multiprocessing.spawn", _WorkerSetUp(budgets, host_only).follow_workers)


def _install(framework: str, host_only: bool) -> None:
    if framework in _installed or framework not in sys.modules:
        return
    if host_only and framework == "cupy":
        return
    adaptor = importlib.import_module(f"tensorstow.{framework}")
    if hasattr(adaptor, "install") and framework not in _installed:
        adaptor.install(**{"cuda": False} if host_only and framework == "torch" else {})
        _installed.add(framework)


class _WorkerSetUp:
    def __init__(self, budgets: Mapping[int, int | None], host_only: bool) -> None:
        self._budgets = budgets
        self._host_only = host_only

    def __reduce__(self) -> tuple[Any, ...]:
        budgets = {**self._budgets, HOST: default_runtime.budget().limit}
        return watch_imports, (budgets, self._host_only)

    def follow_workers(self) -> None:
        """A worker unpickles this data before it imports the script, and ignores unknown keys."""
        spawn: Any = sys.modules["multiprocessing.spawn"]
        original = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: original(name) | {"tensorstow": self}


def _record(options: argparse.Namespace, device: int, script: str) -> None:
    trace, html = (path and writable(path) for path in (options.trace, options.html))
    if trace and html and same_file(trace, html):
        raise ValueError("--trace and --html name the same file")
    if any(path and same_file(path, script) for path in (trace, html)):
        raise ValueError(f"the output would replace {script}")
    backend: Any = "host" if device == HOST else "simulated"
    process = os.getpid()

    def start(name: str) -> None:
        if os.getpid() == process:
            default_runtime.pool(name).start_trace()

    def finish() -> None:
        if os.getpid() != process:
            return
        try:
            pool = default_runtime.pool(options.device)
            if not html:
                pool.stop_trace(trace)
                return
            with tempfile.TemporaryDirectory(prefix="tensorstow") as folder:
                path = trace or Path(folder, f"{Path(script).stem}.csv")
                pool.stop_trace(path)
                _command.replay(path, backend=backend, html=html)
        except (ValueError, OSError, RuntimeError, MemoryError, LookupError) as error:
            _core.fail_at_exit()
            print(f"tensorstow: {error}", file=sys.stderr)

    # It runs last: after the script's threads have ended, and after its own exit handlers.
    atexit.register(finish)
    _when_used(device, start)


def _execute(words: list[str], *, as_module: bool) -> None:
    """Sets up sys.argv, sys.path and __main__ as the interpreter would, and leaves them so."""
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    path = Path(words[0]).absolute()
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = main
    sys.argv = ["-m", *words[1:]] if as_module else words
    # With -P or -I, the interpreter has put no folder first, and none is wanted.
    first = slice(0 if sys.flags.safe_path else 1)
    if as_module:
        sys.path[first] = [] if sys.flags.safe_path else [str(Path.cwd())]
        run_as_main(words[0])
    elif pkgutil.get_importer(str(path)) is not None:
        sys.path[first] = [str(path)]
        run_as_main("__main__", alter_argv=False)
    else:
        sys.path[first] = [] if sys.flags.safe_path else [str(path.resolve().parent)]
        loader = SourceFileLoader("__main__", str(path))
        vars(main).update(__file__=str(path), __cached__=None, __loader__=loader)
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(main))


def _hide_own_frames(error: BaseException) -> None:
    """The interpreter still reports the exception, so that the exit status is its own."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    if isinstance(error, MemoryError) and (cause := numpy.last_refusal()):
        error.add_note(f"Tensorstow last refused NumPy: {cause}")
    hook = sys.excepthook

    def report(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        hook(kind, value.with_traceback(frames), frames)

    sys.excepthook = report
