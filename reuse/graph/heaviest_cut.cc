#include "tensorstow/reuse/graph/heaviest_cut.h"

#include <algorithm>
#include <utility>

namespace tensorstow {
namespace {

// A maximum closure, by maximum flow. Freed bytes flow forward along the edges
// to events that need bytes. The events that an unmet need can reach form the
// closure, and no later search has to enter them again.
//
// Events are added in a legal order, and spare bytes move along with each
// stream's latest event, which keeps the searches short.
class CutFinder {
 public:
  explicit CutFinder(int events)
      : nodes_(events),
        in_cut_(events),
        work_(kWorkPerEvent * (events + 1000)) {}

  void AddEdge(int from, int to, bool carry_spare) {
    const int64_t flow = carry_spare ? std::exchange(nodes_[from].spare, 0) : 0;
    nodes_[to].spare += flow;
    const int index = edges_.size();
    edges_.push_back({from, to, std::exchange(nodes_[to].first_in, index),
                      std::exchange(nodes_[from].first_out, index), flow});
  }

  // Call once the event has all its incoming edges.
  void Settle(int event, int64_t gain) {
    int64_t& spare = nodes_[event].spare;
    spare -= gain;
    while (spare < 0 && work_ > 0) {
      if (Search(event)) continue;
      for (const int reached : queue_) in_cut_[reached] = true;
      break;
    }
    spare = std::max<int64_t>(spare, 0);
  }

  std::vector<bool> TakeCut() { return std::move(in_cut_); }

 private:
  static constexpr int64_t kWorkPerEvent = 1000;

  struct Node {
    int64_t spare = 0;
    int first_in = -1;
    int first_out = -1;
    int search = 0;  // The last that reached it.
    int via = -1;    // The edge by which it did.
  };
  struct Edge {
    int from, to, next_in, next_out;
    int64_t flow;
  };

  // Searches breadth first for spare bytes, and returns whether it moved any.
  bool Search(int needy) {
    queue_.clear();
    ++search_;
    Reach(needy, -1);
    for (int i = 0; i < queue_.size(); ++i) {
      const int event = queue_[i];
      const Node& node = nodes_[event];
      if (node.spare > 0) {
        Move(event, needy);
        return true;
      }
      for (int e = node.first_in; e >= 0; e = edges_[e].next_in) {
        Reach(edges_[e].from, e);
      }
      for (int e = node.first_out; e >= 0; e = edges_[e].next_out) {
        if (edges_[e].flow > 0) Reach(edges_[e].to, e);
      }
    }
    return false;
  }

  void Reach(int event, int via) {
    --work_;
    Node& node = nodes_[event];
    if (node.search == search_ || in_cut_[event]) return;
    node.search = search_;
    node.via = via;
    queue_.push_back(event);
  }

  void Move(int giver, int needy) {
    // Taking more than is needed spares the stream its next few searches.
    const int64_t spare = nodes_[giver].spare;
    int64_t bytes = std::min(spare, spare / 2 - nodes_[needy].spare);
    for (int event = giver; event != needy; --work_) {
      const Edge& edge = edges_[nodes_[event].via];
      if (edge.to == event) bytes = std::min(bytes, edge.flow);
      event = edge.to == event ? edge.from : edge.to;
    }
    for (int event = giver; event != needy;) {
      Edge& edge = edges_[nodes_[event].via];
      edge.flow += edge.to == event ? -bytes : bytes;
      event = edge.to == event ? edge.from : edge.to;
    }
    nodes_[giver].spare -= bytes;
    nodes_[needy].spare += bytes;
  }

  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  std::vector<bool> in_cut_;
  std::vector<int> queue_;
  int search_ = 0;
  int64_t work_;
};

}  // namespace

std::vector<bool> HeaviestCut(const KernelSchedule& schedule,
                              const std::vector<int>& order,
                              const std::vector<int64_t>& gain,
                              const std::vector<Release>& releases) {
  CutFinder finder(gain.size() + releases.size());
  WaitLists released_by(order.size());
  for (int r = 0; r < releases.size(); ++r) {
    finder.Settle(gain.size() + r, -releases[r].bytes);
    for (const int k : releases[r].kernels)
      released_by[k].push_back(gain.size() + r);
  }
  for (const int k : order) {
    bool on_stream = schedule.position[k] > 0;
    for (const int other : schedule.waits_for[k]) {
      finder.AddEdge(EndEvent(other), StartEvent(k),
                     std::exchange(on_stream, false));
    }
    for (const int release : released_by[k])
      finder.AddEdge(release, StartEvent(k), true);
    finder.Settle(StartEvent(k), gain[StartEvent(k)]);
    finder.AddEdge(StartEvent(k), EndEvent(k), true);
    finder.Settle(EndEvent(k), gain[EndEvent(k)]);
  }
  return finder.TakeCut();
}

}  // namespace tensorstow
