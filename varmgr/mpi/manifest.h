// A list of variables, as ranks send it to each other. It is never stored.

#ifndef TENSORSTOW_VARMGR_MPI_MANIFEST_H_
#define TENSORSTOW_VARMGR_MPI_MANIFEST_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/varmgr/descriptor.h"

namespace tensorstow {

struct ManifestEntry {
  std::string name;
  Descriptor descriptor;
  uint64_t offset = 0;  // In the rank's window, if it is there.
};

using Manifest = std::vector<ManifestEntry>;

std::string EncodeManifest(const Manifest& manifest);
// Its descriptors are valid.
absl::StatusOr<Manifest> DecodeManifest(std::string_view bytes);

}  // namespace tensorstow

#endif  // TENSORSTOW_VARMGR_MPI_MANIFEST_H_
