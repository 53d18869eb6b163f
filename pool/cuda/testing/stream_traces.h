// Generated traces with a compute stream, a copy stream and a network stream.

#ifndef TENSORSTOW_POOL_CUDA_TESTING_STREAM_TRACES_H_
#define TENSORSTOW_POOL_CUDA_TESTING_STREAM_TRACES_H_

#include "tensorstow/pool/trace.h"

namespace tensorstow {

// A transformer whose weights are sharded between ranks. Each layer's weights
// are gathered one layer ahead on the network stream, which also scatters its
// gradients. Batches arrive on the copy stream. All steps are alike.
Trace ShardedTraining(int layers, int steps);

// Weights stream in from the host two layers ahead, and each layer's output is
// reduced on the network stream. Each request has a length of its own.
Trace OffloadedInference(int layers, int requests);

// The trace with its blocks dealt out to `streams` streams in turn.
Trace SpreadOverStreams(Trace trace, int streams);

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CUDA_TESTING_STREAM_TRACES_H_
