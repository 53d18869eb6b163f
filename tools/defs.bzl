"""The project's C++ rules. Compiler flags are set here and nowhere else."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wno-missing-field-initializers",
    # Containers are indexed by signed integers throughout.
    "-Wno-sign-compare",
]

# Tests are compiled for each sanitizer and spend their time in the libraries.
_TEST_COPTS = ["-O1"]

def ts_library(name, copts = [], **kwargs):
    """A library whose headers are included as "tensorstow/PACKAGE/NAME.h"."""
    cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = "tensorstow/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )

def ts_binary(name, copts = [], **kwargs):
    """A program."""
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def ts_test(name, srcs = None, deps = [], copts = [], **kwargs):
    """A GoogleTest program, by default from NAME.cc.

    The tag "one_thread" leaves it out of the TSan run, and "no_sanitizer" out of all sanitizers.
    """
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = _COPTS + _TEST_COPTS + copts,
        deps = deps + [Label("@tensorstow_deps//:gtest")],
        **kwargs
    )

def ts_benchmark(name, srcs = None, deps = [], **kwargs):
    """A Google Benchmark program, by default from NAME.cc."""
    ts_binary(
        name = name,
        testonly = True,
        srcs = srcs or [name + ".cc"],
        deps = deps + [Label("@tensorstow_deps//:benchmark")],
        **kwargs
    )
