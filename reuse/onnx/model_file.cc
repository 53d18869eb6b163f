#include "tensorstow/reuse/onnx/model_file.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "onnx/common/visitor.h"
#include "tensorstow/reuse/onnx/element_type.h"
#include "tensorstow/reuse/onnx/protos.h"

namespace tensorstow::onnx_import {
namespace {

namespace fs = std::filesystem;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int64_t kLargeField = 16 << 10;
constexpr int kMaxNesting = 100;

// Hands protobuf every field but the large ones, which it enters or skips.
class Skimmer {
 public:
  explicit Skimmer(std::istream& stream) : stream_(stream) {}

  absl::Status Merge(Message& message, int64_t end, int depth) {
    if (depth > kMaxNesting) return Damaged("it is nested too deeply");
    while (position_ < end) {
      field_start_ = position_;
      field_.clear();
      const uint64_t tag = Varint();
      uint64_t length = 0;
      switch (tag % 8) {
        case 0:
          Varint();
          break;
        case 1:
          length = 8;
          break;
        case 2:
          length = Varint();
          break;
        case 5:
          length = 4;
          break;
        default:
          return Damaged("no field starts like that");
      }
      if (!stream_ || position_ > end || length > end - position_) {
        return Damaged("a field is cut short");
      }
      ABSL_RETURN_IF_ERROR(TakeField(message, tag / 8, length, depth));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status TakeField(Message& message, int number, int64_t length,
                         int depth) {
    if (length >= kLargeField) {
      const FieldDescriptor* field =
          message.GetDescriptor()->FindFieldByNumber(number);
      if (field != nullptr && field->type() == FieldDescriptor::TYPE_MESSAGE) {
        const auto& reflection = *message.GetReflection();
        return Merge(field->is_repeated()
                         ? *reflection.AddMessage(&message, field)
                         : *reflection.MutableMessage(&message, field),
                     position_ + length, depth + 1);
      }
      if (field == nullptr || field->name().ends_with("_data")) {
        stream_.seekg(position_ += length);
        return absl::OkStatus();
      }
    }
    const size_t header = field_.size();
    field_.resize(header + length);
    stream_.read(&field_[header], length);
    position_ += length;
    if (stream_ && message.MergeFromString(field_)) return absl::OkStatus();
    return Damaged("a field is malformed");
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const int byte = stream_.get();
      ++position_;
      field_.push_back(static_cast<char>(byte));
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if ((byte & 0x80) == 0) break;
    }
    return value;
  }

  absl::Status Damaged(std::string_view cause) const {
    return absl::InvalidArgumentError(absl::StrCat(
        "byte ", field_start_, ": not a whole ONNX model: ", cause));
  }

  std::istream& stream_;
  int64_t position_ = 0;
  int64_t field_start_ = 0;
  std::string field_;  // As it stands in the file.
};

class SmallTensorLoader : public onnx::internal::MutableVisitor {
 public:
  explicit SmallTensorLoader(fs::path folder) : folder_(std::move(folder)) {}

  bool ProcessGraph(onnx::GraphProto* graph) override {
    for (onnx::TensorProto& tensor : *graph->mutable_initializer())
      Load(tensor);
    return true;
  }
  bool ProcessAttribute(onnx::AttributeProto* attribute) override {
    if (attribute->has_t()) Load(*attribute->mutable_t());
    return true;
  }

 private:
  void Load(onnx::TensorProto& tensor) const {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    const std::optional<int64_t> count = ReadTensor(tensor).ValueCount();
    fs::path location;
    int64_t offset = 0;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset" &&
          !absl::SimpleAtoi(entry.value(), &offset)) {
        return;
      }
    }
    // A model may name only files in its own folder or below.
    std::error_code error;
    if (!count || location.is_absolute() ||
        std::count(location.begin(), location.end(), "..") > 0 ||
        !fs::is_regular_file(folder_ / location, error)) {
      return;
    }
    std::string bytes(*count * TypeNumbered(tensor.data_type()).bits / 8, '\0');
    std::ifstream file(folder_ / location, std::ios::binary);
    if (file.seekg(offset).read(bytes.data(), bytes.size())) {
      tensor.set_raw_data(std::move(bytes));
    }
  }

  fs::path folder_;
};

}  // namespace

absl::StatusOr<onnx::ModelProto> ReadModel(std::istream& stream,
                                           int64_t bytes) {
  onnx::ModelProto model;
  ABSL_RETURN_IF_ERROR(Skimmer(stream).Merge(model, bytes, 0));
  if (!model.has_graph() || model.opset_import().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("byte ", bytes, ": not a whole ONNX model: it has no ",
                     model.has_graph() ? "operator set" : "graph"));
  }
  return model;
}

absl::StatusOr<onnx::ModelProto> ReadModelFile(const std::string& path) {
  std::error_code error;
  const auto bytes = static_cast<int64_t>(fs::file_size(path, error));
  if (error) return absl::InvalidArgumentError(error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot be opened");
  ABSL_ASSIGN_OR_RETURN(onnx::ModelProto model, ReadModel(file, bytes));
  SmallTensorLoader loader(fs::path(path).parent_path());
  loader.VisitGraph(model.mutable_graph());
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    loader.VisitFunction(&function);
  }
  return model;
}

}  // namespace tensorstow::onnx_import
