"""The archive, from CMake, and the GPU check's bundle."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import MOBILENET_ARENA_BYTES, ROOT, VERSION, environment, on_the_oldest_system, run


def unpack(script, folder):
    run(ROOT / script, folder / "archive.tar.gz")
    run("tar", "-xf", "archive.tar.gz", cwd=folder)
    return next(path for path in folder.iterdir() if path.is_dir())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return unpack("tools/package/archive", tmp_path_factory.mktemp("a prefix"))


def test_a_cmake_project(prefix, tmp_path):
    run(
        *("cmake", "-S", "examples/cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"),
        f"-DMODEL={tmp_path}/model.onnx",
    )
    run("cmake", "--build", "build", "--parallel", "2")
    assert json.loads(Path("build/plan.json").read_text())["arena_bytes"] == MOBILENET_ARENA_BYTES
    assert run("build/from_c") == run("build/plan_buffers") == "arena: 180 bytes\n"
    if Path("build/use_runtime").exists():  # It needs CUDA's headers.
        assert run("build/use_runtime").startswith("RESOURCE_EXHAUSTED")


def test_a_sanitized_program_uses_the_prebuilt_arena(prefix):
    Path("main.cc").write_text("""#include "tensorstow/arena/arena.h"
        alignas(64) char region[4096];
        int main() {
          tensorstow::Arena arena;
          if (!arena.AddRegion(region, sizeof region).ok()) return 1;
          arena.TryFree(*arena.Allocate(64));
          *static_cast<volatile char*>(*arena.Allocate(64)) = 1;
        }""")
    Path("CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 4.4)
        project(sanitized CXX)
        find_package(tensorstow REQUIRED)
        add_executable(main main.cc)
        target_link_libraries(main tensorstow::cxx)""")
    flags = "-DCMAKE_CXX_FLAGS=-fsanitize=address -O1 -DNDEBUG"
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", flags)
    run("cmake", "--build", "build")
    run("build/main", ASAN_OPTIONS="detect_leaks=0")


def test_cmake_checks_the_version(prefix):
    Path("CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 4.4)
        project(versions C)
        find_package(tensorstow 99 QUIET)
        if(tensorstow_FOUND)
          message(FATAL_ERROR "found 99")
        endif()
        find_package(tensorstow {VERSION} EXACT REQUIRED)
        find_package(tensorstow {VERSION.rpartition(".")[0]} REQUIRED)""")
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")


def test_the_onnx_runtime_header_stands_alone(prefix):
    headers = environment("onnxruntime_cpp") / "include/onnxruntime/core/session"
    flags = ["-std=c++23", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc++"]
    header = prefix / "include/tensorstow/onnxruntime_allocator.h"
    run("g++", *flags, f"-I{prefix}/include", "-isystem", headers, header)


def test_the_oldest_system(prefix):
    command = [*on_the_oldest_system(), prefix / "bin/tensorstow"]
    run(*command, "plan", "model.onnx", "--dim=batch=8", "--output=plan.json", LD_BIND_NOW="1")
    assert json.loads(
        run(*command, "verify", "model.onnx", "plan.json", "--dim=batch=8", "--json")
    )["valid"]
    # An exception passes through new and old code.
    assert subprocess.run([*command, "plan", "--no-such-flag"]).returncode == 2
    for library in prefix.glob("lib/*.so"):
        tracing = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}
        traced = subprocess.run(
            [*on_the_oldest_system(), library], env=tracing, capture_output=True
        )
        assert (traced.returncode, traced.stderr) == (0, b"")
        assert b"not found" not in traced.stdout


def test_licences(prefix):
    names = " ".join(path.name for path in (prefix / "share/licenses/tensorstow").iterdir())
    for name in ["abseil", "cli11", "json", "onnx", "protobuf", "stdc++", "tbb", "zlib"]:
        assert name in names


def test_the_gpu_check(tmp_path_factory):
    bundle = unpack("tools/gpu_check/bundle", tmp_path_factory.mktemp("bundle"))
    assert subprocess.run([bundle / "run", "report.json"]).returncode in (0, 77)
    listed = run(*on_the_oldest_system(), bundle / "bin/cuda_pool_test", "--gtest_list_tests")
    assert "Gpu/" in listed
    script = (
        "import pytest, tensorstow; assert tensorstow.plan('model.onnx', dims={'batch': 1}).optimal"
    )
    run(environment("python_abi3") / "bin/python", "-c", script, PYTHONPATH=f"{bundle}/python")
