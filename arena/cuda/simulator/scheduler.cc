#include "tensorstow/arena/cuda/simulator/scheduler.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_format.h"

namespace tensorstow::simulator {

namespace {

bool Overlap(Range a, Range b) {
  return a.start < b.end() && b.start < a.end();
}

}  // namespace

Scheduler::Scheduler(uint64_t seed, Violations& violations,
                     std::function<void(const Work&)> execute)
    : random_(seed), violations_(violations), execute_(std::move(execute)) {}

Scheduler::QueueId Scheduler::NewQueue() {
  queues_.emplace_back();
  return queues_.size() - 1;
}

void Scheduler::Push(QueueId id, Step step) {
  Queue& queue = queues_[id];
  queue.steps.push_back(std::move(step));
  queue.before[id] = queue.tip();
  busy_.insert(id);
  used_.insert(id);
}

void Scheduler::Enqueue(QueueId id, Work work) {
  Push(id, {std::move(work)});
  const Work& added = queues_[id].steps.back().work;
  for (const Range range : added.reads) Touch(id, range, /*writes=*/false);
  for (const Range range : added.writes) Touch(id, range, /*writes=*/true);
}

void Scheduler::Touch(QueueId id, Range range, bool writes) {
  Queue& queue = queues_[id];
  std::erase_if(accesses_, [&](const Access& old) {
    if (!Overlap(old.range, range)) return false;
    const auto known = queue.before.find(old.when.queue);
    if (known == queue.before.end() || known->second < old.when.tick) {
      if (writes || old.writes) {
        violations_.Add(
            absl::StrFormat("streams %d and %d race at %#x", old.when.queue, id,
                            std::max(range.start, old.range.start)));
      }
      return false;
    }
    // Whatever would conflict with the old access conflicts with this one.
    return (writes || !old.writes) && range.start <= old.range.start &&
           old.range.end() <= range.end();
  });
  accesses_.push_back({range, {id, queue.tip()}, writes});
}

Scheduler::Mark Scheduler::Record(QueueId id) const {
  const Queue& queue = queues_[id];
  return {id, queue.tip(), {queue.before.begin(), queue.before.end()}};
}

void Scheduler::Wait(QueueId id, const Mark& mark) {
  Push(id, {.after = Point{mark.queue, mark.tick}});
  for (const auto& [other, tick] : mark.before) {
    // Leaving out what is over keeps the clocks small.
    if (tick <= queues_[other].observed) continue;
    uint64_t& known = queues_[id].before[other];
    known = std::max(known, tick);
  }
}

void Scheduler::SetStalled(QueueId id, bool stalled) {
  queues_[id].gate = stalled ? queues_[id].tip() : UINT64_MAX;
  if (stalled) Push(id, {});
}

void Scheduler::Advance(double probability) {
  if (busy_.empty() || !std::bernoulli_distribution(probability)(random_)) {
    return;
  }
  const QueueId id = *std::next(busy_.begin(), random_() % busy_.size());
  RunTo({id, queues_[id].executed + 1});
}

bool Scheduler::RunTo(Point goal) {
  std::vector<Point> goals = {goal};
  while (!goals.empty()) {
    const auto [id, tick] = goals.back();
    Queue& queue = queues_[id];
    if (queue.executed >= tick) {
      goals.pop_back();
      continue;
    }
    if (queue.executed >= queue.gate) return false;
    const Step& step = queue.steps.front();
    if (step.after && queues_[step.after->queue].executed < step.after->tick) {
      goals.push_back(*step.after);
      continue;
    }
    execute_(step.work);
    queue.steps.pop_front();
    ++queue.executed;
    if (queue.steps.empty()) busy_.erase(id);
  }
  return true;
}

void Scheduler::Observe(const Mark& mark) {
  for (const auto& [id, tick] : mark.before) {
    queues_[id].observed = std::max(queues_[id].observed, tick);
  }
  std::erase_if(accesses_, [&](const Access& access) {
    return access.when.tick <= queues_[access.when.queue].observed;
  });
}

bool Scheduler::Query(const Mark& mark) {
  if (queues_[mark.queue].executed < mark.tick) return false;
  Observe(mark);
  return true;
}

bool Scheduler::Finish(const Mark& mark) {
  return RunTo({mark.queue, mark.tick}) && Query(mark);
}

bool Scheduler::FinishAll() {
  while (!busy_.empty()) {
    // The newest first: the reverse of what a careless program expects.
    const QueueId id = *busy_.rbegin();
    if (!RunTo({id, queues_[id].tip()})) return false;
  }
  for (const QueueId id : used_) queues_[id].observed = queues_[id].executed;
  used_.clear();
  accesses_.clear();
  return true;
}

bool Scheduler::InUse(Range range) const {
  return std::ranges::any_of(accesses_, [&](const Access& access) {
    return Overlap(access.range, range);
  });
}

bool Scheduler::Ordered(QueueId earlier, QueueId later) const {
  return queues_[later].before.contains(earlier);
}

}  // namespace tensorstow::simulator
