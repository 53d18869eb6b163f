"""Prints the C or C++ of the manual's pages as one source file.

Usage: python -m docs.testing.extract c|cpp|statements PAGE...

With `c` or `cpp`, the blocks are a whole program. With `statements`, they are C++ that becomes
RunExamples, which examples_main.cc calls.
"""

import re
import sys
from pathlib import Path

from docs.testing import markdown

_INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
_STATEMENTS = """\
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
{includes}
using namespace tensorstow;

absl::Status RunExamples(std::string_view page) {{
{cases}
  return absl::NotFoundError("the page has no examples");
}}
"""


def _source(page: Path, language: str) -> str:
    """The compiler's messages name the page's own lines."""
    blocks = markdown.blocks(page, language)
    return "".join(f'#line {block.line} "{page}"\n{block.text}' for block in blocks)


def _statements(pages: list[Path]) -> str:
    sources = {page: source for page in pages if (source := _source(page, "cpp"))}
    includes = sorted(set(_INCLUDE.findall("".join(sources.values()))))
    cases = [
        f'if (page == "{page}") {{\n{_INCLUDE.sub("", source)}return absl::OkStatus();\n}}'
        for page, source in sources.items()
    ]
    return _STATEMENTS.format(includes="\n".join(includes), cases="\n".join(cases))


def main(kind: str, *names: str) -> None:
    pages = [Path(name) for name in names]
    if kind == "statements":
        print(_statements(pages))
    else:
        print("".join(_source(page, kind) for page in pages))


if __name__ == "__main__":
    main(*sys.argv[1:])
