#!/usr/bin/env bash
# Usage: run_ranks.sh MPIRUN PROGRAM RANKS shared|tcp
# Starts the ranks on this machine, over shared memory or loopback TCP.
set -euo pipefail
export UCX_NET_DEVICES=lo UCX_TLS=self,tcp MPIR_CVAR_CH4_NETMOD=ucx
if [[ $4 == tcp ]]; then export MPIR_CVAR_NOLOCAL=1; fi
# MPI keeps memory until the process ends.
export ASAN_OPTIONS=detect_leaks=0
unset XML_OUTPUT_FILE TEST_PREMATURE_EXIT_FILE
exec "$(realpath "$1")" -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -n "$3" "$2" --gtest_brief
