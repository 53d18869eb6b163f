#!/usr/bin/env bash
# Usage: execution_test.sh SCRIPT TENSORSTOW
set -euo pipefail
# Bazel runs a link to this script, and the environments' pins are in the checkout.
here=$(dirname "$(readlink -f "$0")")
# The environment is cached under HOME, which Bazel does not pass on.
HOME=$(getent passwd "$(id -u)" | cut -d: -f6)
export HOME
python=$("$here/../../tools/environment" onnxruntime)/bin/python
exec "$python" -B "$here/$1" "$2"
