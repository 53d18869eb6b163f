#include "tensorstow/pool/cuda/testing/stream_traces.h"

#include <cstdint>
#include <deque>
#include <random>
#include <utility>
#include <vector>

namespace tensorstow {

namespace {

enum Stream { kCompute, kCopy, kNetwork };

// The shapes of a model of about seven billion parameters, in 16 bits.
constexpr uint64_t kWidth = 4096;
constexpr uint64_t kHidden = 11008;
constexpr uint64_t kLayerBytes = 2 * (4 * kWidth + 3 * kHidden + 2) * kWidth;
constexpr uint64_t kRanks = 8;

class Builder {
 public:
  size_t Allocate(uint64_t size, Stream stream,
                  std::vector<int64_t> users = {}) {
    trace_.push_back({now_++, -1, size, 256, 0, stream, std::move(users)});
    return trace_.size() - 1;
  }
  void Free(size_t block) { trace_[block].upper = now_++; }
  // A layer's temporaries, for this many tokens.
  void Compute(uint64_t tokens) {
    for (const uint64_t width : {3 * kWidth, 2 * kHidden}) {
      const size_t scale = Allocate(4 * tokens, kCompute);
      const size_t normed = Allocate(2 * tokens * kWidth, kCompute);
      const size_t wide = Allocate(2 * tokens * width, kCompute);
      Free(normed);
      const size_t mixed = Allocate(tokens * width, kCompute);
      for (const size_t block : {wide, scale, mixed}) Free(block);
    }
  }
  Trace Finish() {
    for (TraceBlock& block : trace_) {
      if (block.upper < 0) block.upper = now_;
    }
    return std::move(trace_);
  }

 private:
  Trace trace_;
  int64_t now_ = 0;
};

}  // namespace

Trace ShardedTraining(int layers, int steps) {
  constexpr uint64_t kTokens = 8000;
  Builder trace;
  // Shards of the weights and of the optimiser's two moments, in 32 bits.
  for (int i = 0; i < 3 * layers; ++i) {
    trace.Allocate(2 * kLayerBytes / kRanks, kCompute);
  }
  const auto gather = [&] {
    return trace.Allocate(kLayerBytes, kNetwork, {kCompute});
  };
  for (int step = 0; step < steps; ++step) {
    std::vector<size_t> saved = {
        trace.Allocate(8 * kTokens, kCopy, {kCompute})};
    size_t weights = gather();
    for (int layer = 0; layer < layers; ++layer) {
      const size_t next = gather();
      trace.Compute(kTokens);
      saved.push_back(trace.Allocate(2 * kTokens * kWidth, kCompute));
      trace.Free(std::exchange(weights, next));
    }
    std::vector<size_t> shards;
    for (int layer = 0; layer < layers; ++layer) {
      const size_t next = gather();
      const size_t gradient = trace.Allocate(kLayerBytes, kCompute, {kNetwork});
      trace.Compute(kTokens);
      shards.push_back(
          trace.Allocate(2 * kLayerBytes / kRanks, kNetwork, {kCompute}));
      for (const size_t block : {gradient, saved.back(), weights}) {
        trace.Free(block);
      }
      saved.pop_back();
      weights = next;
    }
    trace.Free(weights);
    trace.Free(saved.back());
    for (const size_t shard : shards) trace.Free(shard);
  }
  return trace.Finish();
}

Trace OffloadedInference(int layers, int requests) {
  std::mt19937 random(1);
  Builder trace;
  std::deque<size_t> weights;
  for (int request = 0; request < requests; ++request) {
    const uint64_t tokens = 256 + random() % 8000;
    std::vector<size_t> cache;
    for (int layer = 0; layer < layers; ++layer) {
      while (weights.size() < 3) {
        weights.push_back(trace.Allocate(kLayerBytes, kCopy, {kCompute}));
      }
      cache.push_back(trace.Allocate(4 * tokens * kWidth, kCompute));
      trace.Compute(tokens);
      trace.Free(trace.Allocate(2 * tokens * kWidth, kCompute, {kNetwork}));
      trace.Free(weights.front());
      weights.pop_front();
    }
    for (const size_t block : cache) trace.Free(block);
  }
  return trace.Finish();
}

Trace SpreadOverStreams(Trace trace, int streams) {
  for (size_t i = 0; i < trace.size(); ++i) {
    trace[i].stream = i % streams;
    trace[i].used_on.clear();
  }
  return trace;
}

}  // namespace tensorstow
