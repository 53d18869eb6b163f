#!/usr/bin/env bash
# Runs the script over stand-ins for its programs.
set -euo pipefail
cp "$1" "$TEST_TMPDIR/run"
cd "$TEST_TMPDIR"
mkdir bin

program() { printf '#!/bin/sh\n%s\n' "$2" >"bin/$1" && chmod +x "bin/$1"; }
# expect EXIT_CODE PASSED_PARTS STATUS
expect() {
  local code=0
  ./run report.json || code=$?
  ((code == $1))
  [[ $(grep -o '"passed", "exit_code"' report.json | wc -l) == "$2" ]]
  grep -q "^{\"version\": 1, \"status\": \"$3\"" report.json
}

for name in cuda_pool_test cuda_pool_benchmark thrust_example; do program "$name" 'exit 0'; done
program tensorstow 'echo "{\"available\": false}"'
expect 77 0 skipped
program tensorstow 'echo "{\"available\": true}"'
expect 0 5 passed
program thrust_example 'exit 77'
expect 0 4 passed
program cuda_pool_benchmark 'exit 134'
expect 1 3 failed
program tensorstow 'exit 127'
expect 1 0 failed
