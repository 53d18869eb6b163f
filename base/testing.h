// GoogleTest helpers for code that returns absl::Status. The prebuilt Abseil
// leaves out its own matchers.

#ifndef TENSORSTOW_BASE_TESTING_H_
#define TENSORSTOW_BASE_TESTING_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorstow {

inline absl::Status StatusOf(absl::Status status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a failed Status or StatusOr whose message contains `text`.
MATCHER_P(FailsWith, text, "fails with " + testing::PrintToString(text)) {
  const absl::Status status = StatusOf(arg);
  *result_listener << "whose status is " << status;
  return !status.ok() && status.message().find(text) != std::string::npos;
}

}  // namespace tensorstow

#define ASSERT_OK(result) \
  ASSERT_EQ(::tensorstow::StatusOf(result), absl::OkStatus())
#define EXPECT_OK(result) \
  EXPECT_EQ(::tensorstow::StatusOf(result), absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, result) \
  TS_ASSIGN_THROUGH(GTEST_CONCAT_TOKEN_(result_, __LINE__), target, result)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TS_ASSIGN_THROUGH(temporary, target, result) \
  auto temporary = (result);                         \
  ASSERT_OK(temporary);                              \
  target = *std::move(temporary)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TENSORSTOW_BASE_TESTING_H_
