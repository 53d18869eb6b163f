"""Fills Hatchling's wheel from Bazel's build. One wheel serves Python 3.11 and all later ones."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PACKAGES = ("package", "package_abi3")


def _build(root: Path, scratch: Path) -> Path:
    """Returns the folder of build results."""
    command = [str(root / "tools/bazel")]
    links = f"{root}/bazel-"
    if not (root / "bazel-bin").exists():
        # pip deletes its clone, which would leave a server and its files behind.
        command += ["--batch", f"--output_base={scratch}/output"]
        links = f"{scratch}/bazel-"
    command += ["build", "--noshow_progress", f"--symlink_prefix={links}"]
    # pip isolates a build through these, which would cripple the pinned environments' Pythons.
    isolation = ("PYTHON", "PIP_BUILD_TRACKER")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(isolation)}
    targets = [f"//python:{name}" for name in _PACKAGES]
    subprocess.run(command + targets, cwd=root, env=variables, check=True)
    return Path(links + "bin")


def _merge(source: Path, destination: Path) -> None:
    for file in source.rglob("*"):
        if file.is_dir() or "__pycache__" in file.parts:
            continue
        data, copy = file.read_bytes(), destination / file.relative_to(source)
        if copy.exists() and copy.read_bytes() != data:
            raise RuntimeError(f"The packages for two versions of Python differ in {copy.name}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
        copy.chmod(0o755 if data.startswith(b"\x7fELF") else 0o644)


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError(
                "Tensorstow has no editable install. Run `tools/bazel build //python:package`,"
                " and put bazel-bin/python/package on PYTHONPATH."
            )
        self._scratch = tempfile.TemporaryDirectory(prefix="tensorstow-wheel-")
        root, scratch = Path(self.root), Path(self._scratch.name)
        results = _build(root, scratch)
        for name in _PACKAGES:
            _merge(results / "python" / name, scratch / "wheel")
        launcher = (root / "tools/package/launcher").read_text()
        (scratch / "launcher").write_text(launcher.replace("@VERSION@", self.metadata.version))
        (scratch / "launcher").chmod(0o755)

        build_data["force_include"][str(scratch / "wheel/tensorstow")] = "tensorstow"
        build_data["shared_scripts"][str(scratch / "launcher")] = "tensorstow"
        build_data["pure_python"] = False
        # Python 3.11 takes its own module in preference to that of 3.12's stable ABI.
        build_data["tag"] = "cp311-abi3-manylinux_2_28_x86_64"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
