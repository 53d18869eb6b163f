// Draws buffers as one offline HTML page: address against time, with the curve
// of live bytes, the peak, zoom, search and details on hover.

#ifndef TENSORSTOW_REUSE_PICTURE_PICTURE_H_
#define TENSORSTOW_REUSE_PICTURE_PICTURE_H_

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tensorstow/reuse/problem.h"

namespace tensorstow {

struct PictureOptions {
  std::string title;
  // Labels and values to show beside the drawing.
  std::vector<std::pair<std::string, std::string>> facts;
  std::string time_unit = "time";
  // What happens at the times 0, 1 and so on, if those have names.
  std::vector<std::string> time_names;
};

// `offsets` has one for each buffer, and need not be a valid plan. All text
// stays text. The page grows by about 50 bytes for each buffer, plus its id.
absl::StatusOr<std::string> DrawHtml(const Problem& problem,
                                     std::span<const int64_t> offsets,
                                     const PictureOptions& options);

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_PICTURE_PICTURE_H_
