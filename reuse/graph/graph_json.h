// Kernel graphs as JSON. docs/graphs.md defines the format.

#ifndef TENSORSTOW_REUSE_GRAPH_GRAPH_JSON_H_
#define TENSORSTOW_REUSE_GRAPH_GRAPH_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/graph/graph.h"

namespace tensorstow {

// Returns a graph that has passed CheckGraph. An error names the place.
absl::StatusOr<KernelGraph> ParseGraph(std::string_view text);

// `graph` must have passed CheckGraph, and its names should be UTF-8.
std::string FormatGraph(const KernelGraph& graph);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_GRAPH_JSON_H_
