#include "tensorstow/varmgr/json_events.h"

#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"

namespace tensorstow::varmgr {
namespace {

using Json = nlohmann::json;
using Type = JsonEvent::Type;

constexpr size_t kShown = 160;

class Adaptor final : public nlohmann::json_sax<Json> {
 public:
  explicit Adaptor(absl::FunctionRef<absl::Status(const JsonEvent&)> visit)
      : visit_(visit) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return Emit(Type::kNull); }
  bool boolean(bool) override { return Emit(Type::kOther); }
  bool number_integer(int64_t) override { return Emit(Type::kOther); }
  bool number_unsigned(uint64_t value) override {
    return Emit(value > INT64_MAX ? Type::kOther : Type::kCount, {}, value);
  }
  bool number_float(double, const std::string&) override {
    return Emit(Type::kOther);
  }
  bool string(std::string& text) override { return Emit(Type::kString, text); }
  bool binary(Json::binary_t&) override { return Emit(Type::kOther); }
  bool start_object(size_t) override { return Open(Type::kObject); }
  bool start_array(size_t) override { return Open(Type::kArray); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(std::string& text) override {
    path_[depth_ - 1] = text;
    return true;
  }
  bool parse_error(size_t position, const std::string&,
                   const Json::exception& error) override {
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    cause.remove_prefix(cause.find_first_of(":]") + 1);
    status_ = absl::InvalidArgumentError(absl::StrCat(
        "not JSON, at its byte ", position, ":", cause.substr(0, kShown)));
    return false;
  }

 private:
  bool Emit(Type type, std::string_view text = {}, int64_t count = 0) {
    status_ = visit_({std::span(path_).first(depth_), type, text, count});
    return status_.ok();
  }
  bool Open(Type type) {
    if (depth_ == kMaxJsonDepth) {
      status_ = absl::InvalidArgumentError(absl::StrCat(
          "the JSON nests deeper than the limit of ", kMaxJsonDepth));
      return false;
    }
    if (!Emit(type)) return false;
    path_[depth_++].clear();
    return true;
  }
  bool Close() {
    --depth_;
    return Emit(Type::kEnd);
  }

  absl::FunctionRef<absl::Status(const JsonEvent&)> visit_;
  std::array<std::string, kMaxJsonDepth> path_;
  int depth_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status VisitJson(
    std::string_view text,
    absl::FunctionRef<absl::Status(const JsonEvent&)> visit) {
  // The parser takes a zero byte for the end, whatever follows it.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("not JSON, at its byte ", zero + 1, ": a zero byte"));
  }
  Adaptor adaptor(visit);
  Json::sax_parse(text, &adaptor);
  return adaptor.status();
}

absl::Status AppendJsonString(std::string_view text, std::string& out) {
  try {
    out += Json(text).dump();
  } catch (const Json::type_error&) {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", absl::CHexEscape(text.substr(0, kShown)), "\" is not UTF-8"));
  }
  return absl::OkStatus();
}

}  // namespace tensorstow::varmgr
