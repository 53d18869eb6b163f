import subprocess
from pathlib import Path

import tensorstow


def test_the_command_runs_from_the_package_alone():
    command = Path(tensorstow.__file__).parent / "bin/tensorstow"
    assert "plan" in subprocess.check_output([command, "--help"], env={}, text=True)


def test_the_extension_loads():
    from tensorstow import _core

    assert _core.__doc__
