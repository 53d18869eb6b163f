#!/usr/bin/env bash
# Runs the script over stand-ins for its programs.
set -euo pipefail
cp "$1" "$TEST_TMPDIR/run"
cd "$TEST_TMPDIR"
mkdir bin

program() { printf '#!/bin/sh\n%s\n' "$2" >"bin/$1" && chmod +x "bin/$1"; }
# expect EXIT_CODE PASSED_PARTS STATUS [SUITE]
expect() {
  local code=0
  ./run report.json "${@:4}" || code=$?
  ((code == $1))
  [[ $(grep -o '"passed", "exit_code"' report.json | wc -l) == "$2" ]]
  grep -q "^{\"version\": 1, \"status\": \"$3\"" report.json
}

for name in cuda_pool_{test,benchmark} runtime_test thrust_example ../{torch,weights}_check; do
  program "$name" 'exit 0'
done
program tensorstow 'echo "{\"available\": false}"'
expect 77 0 skipped
program tensorstow 'echo "{\"available\": true}"'
expect 0 7 passed
expect 0 2 passed torch
program thrust_example 'exit 77'
expect 0 6 passed
program cuda_pool_benchmark 'exit 134'
expect 1 5 failed
program tensorstow 'exit 127'
expect 1 0 failed
