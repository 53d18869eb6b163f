#!/usr/bin/env bash
# Usage: run_ranks.sh MPIRUN PROGRAM RANKS shared|tcp
# Starts the ranks on this machine, over shared memory or loopback TCP.
set -euo pipefail
# MPICH 5.0's UCX module reads past a buffer in MPI_Init.
export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo
if [[ $4 == tcp ]]; then export MPIR_CVAR_NOLOCAL=1; fi
# MPI keeps memory until the process ends.
export ASAN_OPTIONS=detect_leaks=0
unset XML_OUTPUT_FILE TEST_PREMATURE_EXIT_FILE
exec "$(realpath "$1")" -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -n "$3" "$2" --gtest_brief
