// Typed access to the fields of a JSON object, with errors that name the place.

#ifndef TENSORSTOW_REUSE_GRAPH_JSON_FIELDS_H_
#define TENSORSTOW_REUSE_GRAPH_JSON_FIELDS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "nlohmann/json.hpp"

namespace tensorstow {

absl::StatusOr<nlohmann::json> ParseJson(std::string_view text);

// One line, with bytes that are not UTF-8 replaced.
std::string JsonLine(const nlohmann::ordered_json& value);

// The first fault goes to a status that nested objects share, and reading goes
// on with empty values, so the caller checks only once.
class JsonFields {
 public:
  // `object` and `status` must outlive this and all that it returns.
  JsonFields(const nlohmann::json& object, absl::Status& status);

  // The object at `index` in the list `key`.
  JsonFields Item(std::string_view key, size_t index) const;

  // Each of these gives nothing for a field that is absent.
  std::optional<int64_t> Integer(std::string_view key) const;
  std::optional<std::string_view> Text(std::string_view key) const;
  bool Flag(std::string_view key) const;
  std::span<const nlohmann::json> List(std::string_view key) const;
  const nlohmann::json* Find(std::string_view key) const;

  // These read a value that belongs to `key`.
  int64_t AsInteger(std::string_view key, const nlohmann::json& value) const;
  int AsIndex(std::string_view key, const nlohmann::json& value) const;
  std::string_view AsText(std::string_view key,
                          const nlohmann::json& value) const;
  std::span<const nlohmann::json> AsList(std::string_view key,
                                         const nlohmann::json& value) const;

  void Require(std::initializer_list<std::string_view> keys) const;
  void AllowOnly(std::initializer_list<std::string_view> keys) const;
  void RequireVersion(int version) const;
  void Fail(std::string_view key, std::string_view cause) const;

 private:
  const nlohmann::json* object_;
  absl::Status* status_;
  std::string_view list_;  // Where it stands, if it is an item.
  size_t index_ = 0;
};

}  // namespace tensorstow

#endif  // TENSORSTOW_REUSE_GRAPH_JSON_FIELDS_H_
