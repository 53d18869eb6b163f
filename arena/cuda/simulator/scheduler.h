// The simulated driver's queues of work: the order that they run in, and the
// check that any two conflicting accesses are ordered.

#ifndef TENSORSTOW_ARENA_CUDA_SIMULATOR_SCHEDULER_H_
#define TENSORSTOW_ARENA_CUDA_SIMULATOR_SCHEDULER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "tensorstow/arena/cuda/simulator/violations.h"
#include "tensorstow/arena/cuda/simulator/work.h"

namespace tensorstow::simulator {

// Races are found with vector clocks when work is enqueued, so one run finds
// those of every order that the device could choose. Work counts as finished
// only once the host has seen that it is. Thread-compatible.
class Scheduler {
 public:
  using QueueId = int;
  // A point in a queue, and the points in all queues that come before it.
  struct Mark {
    QueueId queue = 0;
    uint64_t tick = 0;
    std::vector<std::pair<QueueId, uint64_t>> before;
  };

  Scheduler(uint64_t seed, Violations& violations,
            std::function<void(const Work&)> execute);

  QueueId NewQueue();
  void Enqueue(QueueId id, Work work);
  Mark Record(QueueId id) const;
  void Wait(QueueId id, const Mark& mark);
  // Nothing enqueued from now on runs while the queue is stalled.
  void SetStalled(QueueId id, bool stalled);

  // Runs the next step of a random queue, with this probability.
  void Advance(double probability);
  // Whether the mark has been reached. If so, the host now knows it.
  bool Query(const Mark& mark);
  // Runs only what the mark needs. False if a stalled queue is in the way.
  bool Finish(const Mark& mark);
  bool FinishAll();

  bool InUse(Range range) const;
  bool Ordered(QueueId earlier, QueueId later) const;

 private:
  struct Point {
    QueueId queue;
    uint64_t tick;
  };
  struct Step {
    Work work;
    std::optional<Point> after;
  };
  struct Queue {
    std::deque<Step> steps;
    uint64_t executed = 0;
    uint64_t observed = 0;
    uint64_t gate = UINT64_MAX;  // The last tick that may run.
    absl::flat_hash_map<QueueId, uint64_t> before;

    uint64_t tip() const { return executed + steps.size(); }
  };
  struct Access {
    Range range;
    Point when;
    bool writes;
  };

  void Push(QueueId id, Step step);
  void Touch(QueueId id, Range range, bool writes);
  bool RunTo(Point goal);
  void Observe(const Mark& mark);

  std::mt19937_64 random_;
  Violations& violations_;
  const std::function<void(const Work&)> execute_;
  std::deque<Queue> queues_;
  absl::btree_set<QueueId> busy_;
  absl::btree_set<QueueId> used_;  // Since the host last saw all work finish.
  std::vector<Access> accesses_;   // Those that the host has not seen finish.
};

}  // namespace tensorstow::simulator

#endif  // TENSORSTOW_ARENA_CUDA_SIMULATOR_SCHEDULER_H_
