#include <string_view>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/size.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view text(data, size);
  const auto bytes = tensorstow::ParseSize(text);
  if (!bytes.ok()) return 0;
  ABSL_CHECK_GE(*bytes, 0);
  ABSL_CHECK(tensorstow::ParseSize(absl::StrCat(*bytes)) == bytes);
  ABSL_CHECK(tensorstow::ParseSize(absl::StrCat("1*", text)) == bytes);
  return 0;
}
