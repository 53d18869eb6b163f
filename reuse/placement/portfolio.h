// The whole search: splits a model into parts, gives each a first plan, and
// then races lanes on whichever part sets the arena's size.
//
// Lanes run in rounds of counted work and share their results only between
// rounds, with ties going to the lowest index. So the threads change the speed
// and never the plan.

#ifndef TENSORSTOW_REUSE_PLACEMENT_PORTFOLIO_H_
#define TENSORSTOW_REUSE_PLACEMENT_PORTFOLIO_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "tensorstow/reuse/placement/effort.h"
#include "tensorstow/reuse/placement/lane.h"
#include "tensorstow/reuse/placement/model.h"

namespace tensorstow::placement {

struct PortfolioOptions {
  std::optional<int64_t> capacity;
  // Whether `stop` alone limits the search, in place of the default effort.
  bool timed = false;
  Stop stop;
  int threads = 0;
  std::function<void(int64_t bytes, int64_t bound)> progress;
};

// The model's cells are compressed, and its fixed items do not overlap. The
// first plan is made whatever `stop` says.
Incumbent RunPortfolio(const Model& model, const PortfolioOptions& options);

}  // namespace tensorstow::placement

#endif  // TENSORSTOW_REUSE_PLACEMENT_PORTFOLIO_H_
