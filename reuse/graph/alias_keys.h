// How the graph and plan formats spell a tensor's aliases.

#ifndef TENSORSTOW_REUSE_GRAPH_ALIAS_KEYS_H_
#define TENSORSTOW_REUSE_GRAPH_ALIAS_KEYS_H_

#include <array>

#include "nlohmann/json.hpp"
#include "tensorstow/reuse/graph/graph.h"

namespace tensorstow {

struct AliasKey {
  TensorAlias GraphTensor::* field;
  const char* name;
  const char* offset;
};

inline constexpr std::array<AliasKey, 3> kAliasKeys = {{
    {&GraphTensor::view_of, "view_of", "view_offset"},
    {&GraphTensor::overwrites, "overwrites", "overwrite_offset"},
    {&GraphTensor::part_of, "part_of", "part_offset"},
}};

inline void WriteAliases(const KernelGraph& graph, const GraphTensor& tensor,
                         nlohmann::ordered_json& object) {
  for (const AliasKey& key : kAliasKeys) {
    const TensorAlias& alias = tensor.*key.field;
    if (!alias) continue;
    object[key.name] = graph.tensors[alias.tensor].name;
    if (alias.offset != 0) object[key.offset] = alias.offset;
  }
}

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_ALIAS_KEYS_H_
