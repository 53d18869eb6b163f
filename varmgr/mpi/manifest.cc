#include "tensorstow/varmgr/mpi/manifest.h"

#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"

namespace tensorstow {
namespace {

using Row =
    std::tuple<std::string, Dtype, std::vector<int64_t>, Layout, uint64_t>;

}  // namespace

std::string EncodeManifest(const Manifest& manifest) {
  nlohmann::json rows = nlohmann::json::array();
  for (const auto& [name, form, offset] : manifest) {
    rows.push_back(Row(name, form.type, {form.shape.begin(), form.shape.end()},
                       form.layout, offset));
  }
  std::string bytes;
  nlohmann::json::to_cbor(rows, bytes);
  return bytes;
}

absl::StatusOr<Manifest> DecodeManifest(std::string_view bytes) try {
  Manifest manifest;
  for (const nlohmann::json& row : nlohmann::json::from_cbor(bytes)) {
    auto [name, type, shape, layout, offset] = row.get<Row>();
    manifest.push_back({std::move(name),
                        {type, {shape.begin(), shape.end()}, layout},
                        offset});
    ABSL_RETURN_IF_ERROR(ByteSize(manifest.back().descriptor).status());
  }
  return manifest;
} catch (const nlohmann::json::exception& error) {
  return absl::DataLossError(
      absl::StrCat("a rank's list of variables is unreadable: ", error.what()));
}

}  // namespace tensorstow
