"""A Bazel project that depends on Tensorstow, built by the system's compiler with no network."""

import shutil
from pathlib import Path

import pytest
from conftest import ROOT, environment, run

OFFLINE = ROOT / "third_party/offline"
# What Bazel's own module asks a registry for. A C++ build reads only platforms and rules_cc.
BUILT_IN = [
    "apple_support",
    "buildozer",
    "platforms",
    "protobuf",
    "rules_cc",
    "rules_java",
    "rules_license",
    "rules_proto",
    "rules_python",
    "zlib",
]
FLAGS = [
    "--repo_env=CC=gcc",
    "--repo_env=AR=ar",
    "--incompatible_strict_action_env",  # Lets runs share the cache.
    "--sandbox_add_mount_pair=/tmp",  # The checkout may be there.
    "--keep_going",
    "--noshow_progress",
]


def workspace_flags():
    stand_ins = [f"--override_repository={path.name}={path}" for path in OFFLINE.iterdir()]
    return ["--noenable_bzlmod", *stand_ins]


def bzlmod_flags():
    modules = Path("modules").resolve()
    shutil.copytree(OFFLINE / "rules_cc", modules / "rules_cc")
    [platforms] = environment("bazel").glob("share/bazel/install/*/platforms")
    shutil.copytree(platforms, modules / "platforms")
    for name in BUILT_IN:
        (modules / name).mkdir(exist_ok=True)
        (modules / name / "MODULE.bazel").write_text(f'module(name = "{name}")\n')
    with (modules / "platforms/MODULE.bazel").open("a") as module:
        module.write('host = use_extension("//host:extension.bzl", "host_platform")\n')
        module.write('use_repo(host, "host_platform")\n')
    return [
        "--lockfile_mode=off",
        f"--registry={modules.as_uri()}",
        *(f"--override_module={path.name}={path}" for path in modules.iterdir()),
    ]


@pytest.fixture
def bazel(tmp_path):
    project = tmp_path / "examples/bazel"
    for name in ["MODULE.bazel", "WORKSPACE"]:
        (project / name).write_text((project / name).read_text().replace("../../../..", str(ROOT)))
    command = [ROOT / "tools/bazel", f"--output_base={tmp_path}/output"]
    yield lambda verb, *rest: run(*command, verb, *FLAGS, *rest, cwd=project)
    run(*command, "clean", "--expunge", cwd=project)


def test_by_bzlmod(bazel):
    flags = bzlmod_flags()
    assert bazel("run", *flags, "//:plan_buffers") == "arena: 180 bytes\n"
    assert bazel("run", *flags, "//:use_runtime").startswith("RESOURCE_EXHAUSTED")


def test_by_workspace(bazel):
    flags = workspace_flags()
    assert bazel("run", *flags, "//:plan_buffers") == "arena: 180 bytes\n"
    # The two ways share no cached objects, and compiling the same files again would show nothing.
    bazel("build", *flags, "--nobuild", "//:use_runtime")
