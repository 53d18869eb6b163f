"""Fresh interpreters, since an allocator is installed for good."""

import os
import subprocess
import sys
from collections.abc import Callable

import pytest


@pytest.fixture(scope="session")  # type: ignore[untyped-decorator]
def python(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., str]:
    """Runs Python with these arguments and variables, and gives what it printed."""
    cache = tmp_path_factory.mktemp("cache")

    def run(*arguments: str, **variables: str) -> str:
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)} | variables
        result = subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert "could not be freed" not in result.stderr
        return result.stdout

    return run
