#include "tensorstow/reuse/placement/portfolio.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <queue>
#include <utility>
#include <vector>

#include "tensorstow/reuse/placement/construction.h"
#include "tensorstow/reuse/placement/parallel.h"
#include "tensorstow/reuse/placement/parts.h"

namespace tensorstow::placement {
namespace {

constexpr int kLanes = 4;
// Parts whose lanes are kept while another part has its turn.
constexpr int kMostRaces = 16;

// The work after which the search gives up, summed over the lanes.
int64_t DefaultEffort(const Model& model, int64_t bytes, int64_t bound,
                      bool must_fit) {
  const int64_t pieces = std::ssize(model.pieces);
  const int64_t usual =
      std::clamp(5 * pieces, int64_t{200}, int64_t{1600}) * kMillisecond;
  const int64_t effort = std::max(usual, int64_t{4200} * model.size());
  if (must_fit) return effort + 15 * usual;
  // Less effort where less can be gained: under 0.01%, and under 0.3%.
  const int64_t gap = bytes - bound;
  return gap < bound / 10'000 ? effort / 8
         : gap < bound / 333  ? effort / 2
                              : effort;
}

// The lanes of one part.
class Race {
 public:
  Race(const Model& model, const PortfolioOptions& options)
      : model_(model), options_(options), indexes_(model) {
    int lanes =
        options.timed ? std::max(kLanes, ThreadCount(options.threads)) : kLanes;
    if (model.pieces.size() > kHugePieces ||
        (model.has_tracks() && indexes_.graph() == nullptr))
      lanes = 2;
    lanes_.reserve(lanes);
    for (int i = 0; i < lanes; ++i) {
      lanes_.emplace_back(indexes_, i, lanes);
    }
  }

  // Returns the work done. Rounds grow, so that a lane's longest searches fit
  // in one, and little is lost when one lane finishes early.
  int64_t RunRound(Incumbent& best, int64_t goal) {
    const int count = static_cast<int>(lanes_.size());
    const int64_t budget = std::max(
        spent_ / count / 12,
        int64_t{indexes_.graph() != nullptr ? 4000 : 600} * model_.size());
    std::vector<const Incumbent*> results(count);
    std::vector<int64_t> spent(count);
    const auto finished = [&](int i) {
      return results[i]->bytes <= std::max(goal, results[i]->bound);
    };
    std::atomic<int> winner = count;
    ParallelFor(count, options_.threads, [&](int i) {
      if (i > winner) return;
      spent[i] = lanes_[i].spent();
      results[i] = &lanes_[i].Run(best, goal, budget, options_.stop);
      if (finished(i)) winner = i;
    });
    const int64_t before = spent_;
    for (int i = 0; i < count; ++i) {
      best.Merge(*results[i]);
      spent_ += lanes_[i].spent() - spent[i];
      // Later lanes may or may not have run.
      if (finished(i)) break;
    }
    return spent_ - before;
  }

 private:
  const Model& model_;
  const PortfolioOptions& options_;
  const Indexes indexes_;
  std::vector<Lane> lanes_;
  int64_t spent_ = 0;
};

struct Job {
  Part part;
  int64_t buried_padding = 0;
  Model model;
  Incumbent best;
  std::unique_ptr<Race> race;

  int64_t top() const { return part.base + best.bytes; }
  int64_t bound() const { return part.base + best.bound - buried_padding; }
};

void MakeFirstPlan(const Model& whole, int64_t goal, const Stop& stop,
                   Job& job) {
  job.model = SubModel(whole, job.part.items);
  job.best.offsets = FirstPlan(job.model, goal - job.part.base, stop);
  job.best.bytes = ArenaBytes(job.model, job.best.offsets);
  job.best.bound = LowerBound(job.model);
}

// Improves the highest part until the search is over, and raises `whole.bound`.
// `whole.bytes` is what the arena needs for the items in no part.
void Improve(const Model& model, const PortfolioOptions& options,
             std::vector<Job>& jobs, Incumbent& whole) {
  std::priority_queue<std::pair<int64_t, int>> highest;
  for (int i = 0; i < jobs.size(); ++i) highest.emplace(jobs[i].top(), i);
  const int64_t capacity = options.capacity.value_or(0);
  std::vector<int> racing;
  for (int64_t spent = 0; !highest.empty() && !options.stop.Requested();) {
    const auto [bytes, index] = highest.top();
    Job& job = jobs[index];
    const int64_t goal =
        std::max({whole.bound, whole.bytes, capacity}) - job.part.base;
    if (job.best.bytes <= std::max(goal, job.best.bound) ||
        (options.capacity && whole.bound > capacity) ||
        (!options.timed &&
         spent >= DefaultEffort(model, bytes, whole.bound,
                                options.capacity.has_value()))) {
      return;
    }
    if (options.progress) options.progress(bytes, whole.bound);
    if (job.race == nullptr) {
      if (racing.size() == kMostRaces) {
        const auto lowest = std::ranges::min_element(
            racing, {}, [&](int i) { return jobs[i].top(); });
        jobs[*lowest].race.reset();
        racing.erase(lowest);
      }
      job.race = std::make_unique<Race>(job.model, options);
      racing.push_back(index);
    }
    spent += job.race->RunRound(job.best, goal);
    if (job.best.bytes <= std::max(goal, job.best.bound)) {
      job.race.reset();
      std::erase(racing, index);
    }
    whole.bound = std::max(whole.bound, job.bound());
    highest.pop();
    highest.emplace(job.top(), index);
  }
}

}  // namespace

Incumbent RunPortfolio(const Model& model, const PortfolioOptions& options) {
  Incumbent hinted = {.bound = LowerBound(model)};
  const int64_t goal = std::max(hinted.bound, options.capacity.value_or(0));
  if (std::ranges::any_of(model.items, [](const Item& item) {
        return item.hint != kNoOffset;
      })) {
    Effort effort(2 * WholePlanWork(model));
    hinted.offsets = FollowHints(model, effort);
    hinted.bytes = ArenaBytes(model, hinted.offsets);
    if (hinted.bytes <= goal) return hinted;
  }

  Partition partition = Split(model);
  std::vector<Job> jobs;
  jobs.reserve(partition.parts.size());
  for (Part& part : partition.parts)
    jobs.push_back({std::move(part), partition.buried_padding});
  ParallelFor(std::ssize(jobs), options.threads, [&](int i) {
    MakeFirstPlan(model, goal, options.stop, jobs[i]);
  });

  Incumbent whole = {.offsets = std::move(partition.offsets),
                     .bound = hinted.bound};
  whole.bytes = ArenaBytes(model, whole.offsets);
  whole.bound = std::max(whole.bound, whole.bytes - partition.buried_padding);
  for (const Job& job : jobs) whole.bound = std::max(whole.bound, job.bound());
  Improve(model, options, jobs, whole);

  for (const Job& job : jobs) {
    for (int i = 0; i < job.model.size(); ++i) {
      whole.offsets[job.part.items[i]] = job.part.base + job.best.offsets[i];
    }
  }
  whole.bytes = ArenaBytes(model, whole.offsets);
  whole.Merge(hinted);
  return whole;
}

}  // namespace tensorstow::placement
