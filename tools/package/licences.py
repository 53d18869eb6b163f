"""Gathers the licences of what a package bundles."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from tools.package.toolchain import PREFIX

# Of the toolchain: these are compiled in, so no file's name tells of them.
_COMPILED_IN = ("cli11", "nlohmann_json")


def gather(libraries: Iterable[str], folder: Path) -> None:
    """Gives each package that holds one of the toolchain's `libraries` a folder in `folder`."""
    paths = {f"lib/{name}" for name in libraries}
    for record in (PREFIX / "conda-meta").glob("*.json"):
        package = json.loads(record.read_bytes())
        if package["name"] in _COMPILED_IN or paths.intersection(package["files"]):
            texts = Path(package["extracted_package_dir"]) / "info/licenses"
            if not texts.is_dir():
                raise SystemExit(
                    f"The licence of {package['name']} has left conda's package cache."
                    f" Delete {PREFIX}, and the next build installs both again."
                )
            shutil.copytree(texts, folder / f"{package['name']}-{package['version']}")
    shutil.copytree(PREFIX / "share/licenses/libstdc++", folder / "libstdc++")
