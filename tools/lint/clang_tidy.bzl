"""Runs clang-tidy as a Bazel action, so that only what changed is linted again."""

load("@tensorstow_deps//:prefix.bzl", "PREFIX")

# The linter's own driver knows nothing of the compiler's standard library.
_FLAGS = [
    "--no-default-config",
    "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX,
    "--gcc-toolchain=" + PREFIX,
    "--target=x86_64-conda-linux-gnu",
    "-std=c++23",
    "-DNDEBUG",
    "-DTENSORSTOW_CHECKED",
    "-Werror",
    "-Wshadow",
    "-Xclang",
    "-fno-validate-pch",
]

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    context = cc_common.merge_compilation_contexts(compilation_contexts = [
        dep[CcInfo].compilation_context
        for dep in [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    ])
    reports = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if not source.is_source or source.extension != "cc":
            continue
        report = ctx.actions.declare_file("%s.%s.tidy" % (target.label.name, source.basename))
        args = ctx.actions.args()
        args.add_all([report, ctx.attr.clang_tidy, "--quiet", "--config-file", ctx.file._config])
        args.add_all([source, "--"] + _FLAGS)
        args.add_all([ctx.expand_make_variables("copts", flag, {}) for flag in ctx.rule.attr.copts])
        args.add_all(context.defines, format_each = "-D%s")
        args.add_all(ctx.rule.attr.local_defines, format_each = "-D%s")
        args.add_all(context.includes, format_each = "-I%s")
        args.add_all(context.quote_includes, before_each = "-iquote")
        args.add_all(context.system_includes, before_each = "-isystem")
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [report],
            command = 'report=$1; shift; "$@" >"$report" 2>&1 || { cat "$report"; exit 1; }',
            arguments = [args],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        reports.append(report)
    return [OutputGroupInfo(clang_tidy = depset(reports))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {"clang_tidy": attr.string(), "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
