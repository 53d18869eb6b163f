"""Precompiles the standard headers for Clang, which would spend half its time on them.

GCC reads them in each file, so it still catches a missing include.
"""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_FLAGS = ["-xc++-header", "-fpch-instantiate-templates"]

def precompiled_flags(path):
    # Validation would refuse the sandbox's paths. Bazel rebuilds the file when its flags change.
    return ["-include-pch", path, "-Xclang", "-fno-validate-pch"]

def _precompiled_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + _FLAGS,
        source_file = "-",
        output_file = output.path,
        use_pic = True,
    )
    action = {"action_name": "c++-compile", "feature_configuration": features}

    # A source file would leave its path in this sandbox among every user's dependencies.
    ctx.actions.run_shell(
        command = """echo '#include <bits/stdc++.h>' | "$@" """,
        arguments = [cc_common.get_tool_for_action(**action)] +
                    cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        outputs = [output],
        mnemonic = "Precompile",
    )
    context = cc_common.create_compilation_context(headers = depset([output]))
    return [DefaultInfo(files = depset([output])), CcInfo(compilation_context = context)]

precompiled = rule(
    implementation = _precompiled_impl,
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
