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
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from . import _command, numpy
from ._arguments import to_device
from ._files import same_file, writable
from ._import_hooks import after_import
from ._runtime import default_runtime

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
        to_device(options.device)
        if options.module is None:
            Path(words[0]).stat()
        if options.budget is not None:
            default_runtime.set_budget(options.budget, options.device)
        if options.trace or options.html:
            _record(options, words[0])
    except (ValueError, OSError, RuntimeError, LookupError, MemoryError) as error:
        parser.exit(2, f"tensorstow: {error}\n")
    watch_imports(default_runtime.budget().limit)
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
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    add("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def watch_imports(host_budget: int | None) -> None:
    """Installs each adaptor when its framework is imported, here and in spawned workers."""
    default_runtime.set_budget(host_budget)
    for name in _FRAMEWORKS:
        after_import(name, functools.partial(_install, name))
        # An adaptor that imports its framework cannot be installed until its own import ends.
        after_import(f"tensorstow.{name}", functools.partial(_install, name))
    after_import("multiprocessing.spawn", _follow_workers)


def _install(framework: str) -> None:
    if framework in _installed or framework not in sys.modules:
        return
    adaptor = importlib.import_module(f"tensorstow.{framework}")
    if hasattr(adaptor, "install") and framework not in _installed:
        adaptor.install()
        _installed.add(framework)


class _WorkerSetUp:
    def __reduce__(self) -> tuple[Any, ...]:
        return watch_imports, (default_runtime.budget().limit,)


def _follow_workers() -> None:
    """A worker unpickles this data before it imports the script, and ignores unknown keys."""
    spawn: Any = sys.modules["multiprocessing.spawn"]
    original = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: original(name) | {"tensorstow": _WorkerSetUp()}


def _record(options: argparse.Namespace, script: str) -> None:
    trace, html = (path and writable(path) for path in (options.trace, options.html))
    if trace and html and same_file(trace, html):
        raise ValueError("--trace and --html name the same file")
    if any(path and same_file(path, script) for path in (trace, html)):
        raise ValueError(f"the output would replace {script}")
    pool = default_runtime.pool(options.device)
    backend: Any = "host" if options.device == "cpu" else "simulated"
    process = os.getpid()

    def finish() -> None:
        if os.getpid() != process:
            return
        try:
            if not html:
                pool.stop_trace(trace)
                return
            with tempfile.TemporaryDirectory(prefix="tensorstow") as folder:
                path = trace or Path(folder, f"{Path(script).stem}.csv")
                pool.stop_trace(path)
                _command.replay(path, backend=backend, html=html)
        except (ValueError, OSError, RuntimeError, MemoryError) as error:
            print(f"tensorstow: {error}", file=sys.stderr)

    # It runs last: after the script's threads have ended, and after its own exit handlers.
    atexit.register(finish)
    os.register_at_fork(after_in_child=lambda: pool.stop_trace(None))
    pool.start_trace()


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
