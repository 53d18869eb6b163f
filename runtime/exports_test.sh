#!/usr/bin/env bash
# Usage: exports_test.sh LIBRARY HEADER...
# The library exports what its headers declare, and nothing else.
set -euo pipefail
diff <(nm --dynamic --defined-only --format=just-symbols "$1" | sort) \
  <(cat "${@:2}" | tr '\n' ' ' | grep -oP 'TS_API [^(;#]*\b\Kts_\w+(?=\()' | sort)
