import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

import pytest

Done = subprocess.CompletedProcess[str]


@pytest.fixture  # type: ignore[untyped-decorator]
def python(tmp_path: Path) -> Callable[..., Done]:
    """Runs another interpreter in the test's folder. `code` becomes script.py there."""

    def run(*arguments: str, code: str | None = None, check: bool = True) -> Done:
        if code is not None:
            (tmp_path / "script.py").write_text(textwrap.dedent(code))
        command = [sys.executable, *(arguments or ["script.py"])]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
        assert not check or (done.returncode, done.stderr) == (0, "")
        return done

    return run
