// The kernel of the GPU tests. It uses no CUDA header, so that it compiles to
// PTX which any driver accepts.

#include "pattern.h"

extern "C" __attribute__((global)) void Pattern(tensorstow::PatternCall call) {
  const auto start = __nvvm_read_ptx_sreg_clock64();
  while (__nvvm_read_ptx_sreg_clock64() - start < call.delay_cycles) {
  }
  const auto threads = __nvvm_read_ptx_sreg_ntid_x();
  const auto first =
      __nvvm_read_ptx_sreg_ctaid_x() * threads + __nvvm_read_ptx_sreg_tid_x();
  const auto step = __nvvm_read_ptx_sreg_nctaid_x() * threads;
  for (tensorstow::PatternWord i = first; i < call.count; i += step) {
    if (call.mismatch == nullptr) {
      call.words[i] = call.seed + i;
    } else if (call.words[i] != call.seed + i) {
      *call.mismatch = 1;
    }
  }
}
