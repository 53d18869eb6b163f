"""The project's C++ rules. Compiler flags are set here and nowhere else."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_COPTS = [
    # Otherwise GCC inlines no function of a shared library that others can see.
    "-fno-semantic-interposition",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    # Containers are indexed by signed integers throughout.
    "-Wno-sign-compare",
    # GCC misreads the insides of Abseil's and GoogleTest's macros and containers.
    "-Wno-dangling-else",
    "-Wno-maybe-uninitialized",
    "-Wno-unknown-warning-option",
]

# Tests are compiled for each sanitizer and spend their time in the libraries.
_TEST_COPTS = select({
    Label("//tools:clang"): ["-O0"],
    # -O2 implies the last two, and without them GCC would refuse the precompiled header.
    "//conditions:default": ["-Og", "-munroll-only-small-loops", "-mvzeroupper"],
})

def _compiled(rule, srcs, copts, deps = [], **kwargs):
    """Declares the rule, with the project's flags and the precompiled headers."""
    if not any([source.endswith(".c") for source in srcs]):
        setting, otherwise = Label("//tools:use_precompiled"), "//conditions:default"
        copts = copts + select({setting: ["-include", "$(BINDIR)/tools/precompiled.h"], otherwise: []})
        deps = deps + select({setting: [Label("//tools:precompiled")], otherwise: []})
    rule(srcs = srcs, copts = _COPTS + copts, deps = deps, **kwargs)

def ts_library(name, srcs = [], copts = [], **kwargs):
    """A library whose headers are included as "tensorstow/PACKAGE/NAME.h"."""
    _compiled(
        cc_library,
        name = name,
        srcs = srcs,
        copts = copts,
        include_prefix = "tensorstow/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )

def ts_binary(name, srcs = [], copts = [], **kwargs):
    """A program."""
    _compiled(cc_binary, name = name, srcs = srcs, copts = copts, **kwargs)

def ts_test(name, srcs = None, deps = [], copts = [], **kwargs):
    """A GoogleTest program, by default from NAME.cc.

    The tag "one_thread" leaves it out of the TSan run, and "no_sanitizer" out of all sanitizers.
    """
    _compiled(
        cc_test,
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = _TEST_COPTS + copts,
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
