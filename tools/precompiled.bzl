"""Precompiles the library headers on which each file would spend half its time."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@tensorstow_deps//:prefix.bzl", "PREFIX")

_HEADERS = [
    "bits/stdc++.h",
    "absl/container/btree_map.h",
    "absl/container/flat_hash_map.h",
    "absl/container/flat_hash_set.h",
    "absl/container/inlined_vector.h",
    "absl/log/absl_check.h",
    "absl/status/statusor.h",
    "absl/strings/str_cat.h",
    "absl/strings/str_format.h",
]

# Clang keeps the path of each file that it read, so none may be in this sandbox. GCC refuses a pipe.
_FLAGS = ["-xc++-header", "-w", "-isystem", PREFIX + "/include", "-fmacro-prefix-map=%s=" % PREFIX]
_COMMAND = """{ cat %s; printf '#include <%%s>\\n' %s; } >all.h && "$@" <all.h"""

def _precompiled_impl(ctx):
    # A compiler looks beside this empty header, and does without if its flags do not match.
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.write(header, "")
    output = ctx.actions.declare_file(header.basename + ".gch")
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + _FLAGS,
        source_file = "-" if toolchain.compiler == "clang" else "all.h",
        output_file = output.path,
        use_pic = True,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}
    ctx.actions.run_shell(
        command = _COMMAND % (ctx.file._overlay.path, " ".join(_HEADERS)),
        arguments = [cc_common.get_tool_for_action(**action)] +
                    cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        inputs = [ctx.file._overlay],
        outputs = [output],
        mnemonic = "Precompile",
    )
    files = depset([header, output])
    return [DefaultInfo(files = files), CcInfo(compilation_context = cc_common.create_compilation_context(headers = files))]

precompiled = rule(
    implementation = _precompiled_impl,
    attrs = {"_overlay": attr.label(default = "//third_party:abseil_overlay/absl/base/config.h", allow_single_file = True)},
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
