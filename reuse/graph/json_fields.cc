#include "tensorstow/reuse/graph/json_fields.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensorstow {

using nlohmann::json;

absl::StatusOr<json> ParseJson(std::string_view text) try {
  return json::parse(text);
} catch (const json::exception& error) {
  // The message opens with the library's own code for the error.
  const std::string_view message = error.what();
  return absl::InvalidArgumentError(message.substr(message.find(' ') + 1));
}

std::string JsonLine(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

JsonFields::JsonFields(const json& object, absl::Status& status)
    : object_(&object), status_(&status) {
  if (!object.is_object() && status.ok()) {
    status = absl::InvalidArgumentError("the file must hold a JSON object");
  }
}

JsonFields JsonFields::Item(std::string_view key, size_t index) const {
  JsonFields item = *this;
  item.object_ = &List(key)[index];
  item.list_ = key;
  item.index_ = index;
  if (!item.object_->is_object()) Fail(key, "must hold only objects");
  return item;
}

const json* JsonFields::Find(std::string_view key) const {
  const auto found = object_->find(key);
  return found == object_->end() ? nullptr : &*found;
}

std::optional<int64_t> JsonFields::Integer(std::string_view key) const {
  const json* value = Find(key);
  return value ? std::optional(AsInteger(key, *value)) : std::nullopt;
}

std::optional<std::string_view> JsonFields::Text(std::string_view key) const {
  const json* value = Find(key);
  return value ? std::optional(AsText(key, *value)) : std::nullopt;
}

bool JsonFields::Flag(std::string_view key) const {
  const json* value = Find(key);
  if (value == nullptr) return false;
  if (value->is_boolean()) return value->get<bool>();
  Fail(key, "must be true or false");
  return false;
}

std::span<const json> JsonFields::List(std::string_view key) const {
  const json* value = Find(key);
  return value ? AsList(key, *value) : std::span<const json>();
}

int64_t JsonFields::AsInteger(std::string_view key, const json& value) const {
  if (value.is_number_integer() &&
      (!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX)) {
    return value.get<int64_t>();
  }
  Fail(key, "needs a 64-bit whole number");
  return 0;
}

int JsonFields::AsIndex(std::string_view key, const json& value) const {
  const int64_t number = AsInteger(key, value);
  if (number >= 0 && number <= std::numeric_limits<int>::max()) return number;
  Fail(key, absl::StrCat("has ", number, ", which is out of range"));
  return 0;
}

std::string_view JsonFields::AsText(std::string_view key,
                                    const json& value) const {
  if (value.is_string()) return value.get_ref<const std::string&>();
  Fail(key, "needs a string");
  return "";
}

std::span<const json> JsonFields::AsList(std::string_view key,
                                         const json& value) const {
  if (value.is_array()) return value.get_ref<const json::array_t&>();
  Fail(key, "needs a list");
  return {};
}

void JsonFields::Require(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (Find(key) == nullptr) Fail(key, "is missing");
  }
}

void JsonFields::AllowOnly(std::initializer_list<std::string_view> keys) const {
  if (!object_->is_object() || !status_->ok()) return;
  for (const auto& [key, value] : object_->get_ref<const json::object_t&>()) {
    if (std::ranges::contains(keys, key)) continue;
    Fail(key, "is not one of " + absl::StrJoin(keys, ", "));
  }
}

void JsonFields::RequireVersion(int version) const {
  Require({"version"});
  const int64_t found = Integer("version").value_or(version);
  if (found == version) return;
  Fail("version",
       absl::StrCat("is ", found, ", and this release reads ", version));
}

void JsonFields::Fail(std::string_view key, std::string_view cause) const {
  if (!status_->ok()) return;
  std::string place;
  if (!list_.empty()) {
    const json* name = Find("name");
    place = absl::StrCat(list_, "[", index_, "]");
    if (name != nullptr && name->is_string()) {
      absl::StrAppend(&place, " ('", name->get<std::string>(), "')");
    }
    place += ": ";
  }
  *status_ =
      absl::InvalidArgumentError(absl::StrCat(place, "'", key, "' ", cause));
}

}  // namespace tensorstow
