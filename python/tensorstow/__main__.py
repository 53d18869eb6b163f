"""`python -m tensorstow`: `run`, `convert`, and all of the `tensorstow` command."""

import os
import signal
import subprocess
import sys

from ._paths import COMMAND

_HELP = """
With Python:
  run                         Run a script with its frameworks' memory from Tensorstow
  convert                     Turn a PyTorch memory snapshot into a trace"""


def main() -> None:
    name, *arguments = sys.argv[1:] or [""]
    if name == "run":
        from . import _run

        _run.main(arguments)
    elif name == "convert":
        from . import _snapshot

        _snapshot.main(arguments)
    elif name in ("", "-h", "--help"):
        usage = subprocess.check_output([COMMAND, "--help"], text=True)
        print(usage.rstrip(), _HELP, sep="\n", file=sys.stdout if name else sys.stderr)
        sys.exit(0 if name else 2)
    else:
        # Python ignores these, and a program inherits that.
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.execv(COMMAND, ["tensorstow", name, *arguments])


if __name__ == "__main__":
    main()
