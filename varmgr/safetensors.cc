#include "tensorstow/varmgr/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensorstow/base/file.h"
#include "tensorstow/varmgr/json_events.h"
#include "tensorstow/varmgr/variable.h"

namespace tensorstow::varmgr {
namespace {

static_assert(std::endian::native == std::endian::little);

using Type = JsonEvent::Type;

constexpr std::string_view kMetadataKey = "__metadata__";

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

std::string Tensor(std::string_view name) { return Named(name, "tensor"); }

class HeaderReader {
 public:
  absl::Status Visit(const JsonEvent& event) {
    if (event.path.empty()) {
      return event.type == Type::kObject || event.type == Type::kEnd
                 ? absl::OkStatus()
                 : Invalid("the header is not a JSON object");
    }
    if (event.path[0] == kMetadataKey) return VisitMetadata(event);
    const absl::Status status = VisitTensor(event);
    return status.ok() ? status : InFile(Tensor(event.path[0]), status);
  }

  SafetensorsHeader& header() { return header_; }

 private:
  enum Field { kDtype = 1, kShape = 2, kOffsets = 4, kAll = 7 };

  absl::Status VisitMetadata(const JsonEvent& event) {
    if (event.path.size() == 2 && event.type == Type::kString) {
      header_.metadata[event.path[1]] = event.text;
    } else if (event.path.size() != 1 ||
               (event.type != Type::kObject && event.type != Type::kNull &&
                event.type != Type::kEnd)) {
      return Invalid(kMetadataKey, " must be an object of strings");
    }
    return absl::OkStatus();
  }

  absl::Status VisitTensor(const JsonEvent& event) {
    if (event.path.size() == 1) {
      if (event.type == Type::kEnd) return Finish();
      if (event.type != Type::kObject) return Invalid("it is not an object");
      header_.tensors.push_back({event.path[0]});
      seen_ = 0;
      offsets_.clear();
      return absl::OkStatus();
    }
    const std::string& key = event.path[1];
    Descriptor& descriptor = header_.tensors.back().descriptor;
    if (key == "shape") return VisitList(event, kShape, descriptor.shape);
    if (key == "data_offsets") return VisitList(event, kOffsets, offsets_);
    if (key != "dtype") return absl::OkStatus();
    if (event.type != Type::kString) return Invalid("dtype is not a string");
    ABSL_ASSIGN_OR_RETURN(descriptor.type, ParseDtype(event.text));
    return Note(kDtype, key);
  }

  absl::Status VisitList(const JsonEvent& event, Field field, Extents& list) {
    const std::string& key = event.path[1];
    if (event.type == Type::kEnd) return absl::OkStatus();
    if (event.type != (event.path.size() == 2 ? Type::kArray : Type::kCount)) {
      return Invalid(key, " must be a list of whole numbers from 0 to 2^63-1");
    }
    if (event.type == Type::kArray) return Note(field, key);
    if (list.size() == Descriptor::kMaxRank) {
      return Invalid(key, " has over ", Descriptor::kMaxRank, " numbers");
    }
    list.push_back(event.count);
    return absl::OkStatus();
  }

  absl::Status Note(Field field, std::string_view key) {
    if ((seen_ & field) != 0) return Invalid(key, " is given twice");
    seen_ |= field;
    return absl::OkStatus();
  }

  absl::Status Finish() {
    if (seen_ != kAll) return Invalid("it needs dtype, shape and data_offsets");
    if (offsets_.size() != 2 || offsets_[1] < offsets_[0]) {
      return Invalid("data_offsets must be a start and an end, in order");
    }
    TensorEntry& tensor = header_.tensors.back();
    ABSL_ASSIGN_OR_RETURN(tensor.size, ByteSize(tensor.descriptor));
    tensor.offset = offsets_[0];
    if (tensor.offset + tensor.size != offsets_[1]) {
      return Invalid(ToString(tensor.descriptor), " has ", tensor.size,
                     " bytes, and data_offsets span ",
                     offsets_[1] - offsets_[0]);
    }
    return absl::OkStatus();
  }

  SafetensorsHeader header_;
  int seen_ = 0;
  Extents offsets_;
};

absl::Status CheckCoverage(std::span<const TensorEntry> tensors,
                           uint64_t data_bytes) {
  absl::flat_hash_set<std::string_view> names;
  names.reserve(tensors.size());
  for (const TensorEntry& tensor : tensors) {
    if (!names.insert(tensor.name).second) {
      return Invalid(Tensor(tensor.name), " is listed twice");
    }
  }
  uint64_t end = 0;
  std::string_view last;
  for (const TensorEntry& tensor : tensors) {
    if (tensor.offset < end) {
      return Invalid(Tensor(tensor.name), " overlaps ", Tensor(last));
    }
    if (tensor.offset > end) {
      return Invalid("no tensor has the ", tensor.offset - end,
                     " bytes before ", Tensor(tensor.name));
    }
    end += tensor.size;
    last = tensor.name;
    if (end > data_bytes) {
      return Invalid("the file is cut short: ", Tensor(last), " ends at byte ",
                     end, " of the data, which has ", data_bytes);
    }
  }
  if (end == data_bytes) return absl::OkStatus();
  return Invalid("no tensor has the last ", data_bytes - end, " bytes");
}

absl::Status CheckLength(std::string_view what, std::string_view json) {
  if (json.size() <= kMaxHeaderBytes) return absl::OkStatus();
  return Invalid("the ", what, " has ", json.size(),
                 " bytes, and the limit is ", kMaxHeaderBytes);
}

bool StaysInFolder(std::string_view path) {
  constexpr size_t kMaxPath = 4096;
  return !path.empty() && path.size() < kMaxPath && path[0] != '/' &&
         !path.contains('\0') &&
         !absl::StrContains(absl::StrCat("/", path, "/"), "/../");
}

}  // namespace

absl::StatusOr<SafetensorsHeader> ParseHeader(std::string_view json,
                                              uint64_t data_bytes) {
  ABSL_RETURN_IF_ERROR(CheckLength("header", json));
  HeaderReader reader;
  ABSL_RETURN_IF_ERROR(VisitJson(
      json, [&](const JsonEvent& event) { return reader.Visit(event); }));
  std::vector<TensorEntry>& tensors = reader.header().tensors;
  const auto place = [](const TensorEntry& tensor) {
    return std::pair(tensor.offset, tensor.size);
  };
  if (!std::ranges::is_sorted(tensors, {}, place)) {
    std::ranges::stable_sort(tensors, {}, place);
  }
  ABSL_RETURN_IF_ERROR(CheckCoverage(tensors, data_bytes));
  return std::move(reader.header());
}

absl::StatusOr<std::string> FormatHeader(std::span<const TensorEntry> tensors,
                                         const Metadata& metadata) {
  std::string text = std::string(kLengthBytes, '\0') + '{';
  if (!metadata.empty()) {
    absl::StrAppend(&text, "\"", kMetadataKey, "\":{");
    for (const auto& [key, value] : metadata) {
      ABSL_RETURN_IF_ERROR(AppendJsonString(key, text));
      text += ':';
      ABSL_RETURN_IF_ERROR(AppendJsonString(value, text));
      text += ',';
    }
    text.back() = '}';
    text += ',';
  }
  for (const auto& [name, descriptor, offset, size] : tensors) {
    if (name == kMetadataKey) {
      return Invalid("no tensor can be named ", kMetadataKey);
    }
    ABSL_RETURN_IF_ERROR(AppendJsonString(name, text));
    absl::StrAppend(&text, R"(:{"dtype":")", DtypeName(descriptor.type),
                    R"(","shape":[)", absl::StrJoin(descriptor.shape, ","),
                    R"(],"data_offsets":[)", offset, ",", offset + size, "]},");
  }
  if (text.back() == ',') text.pop_back();
  text += '}';
  text.append(-text.size() % 8, ' ');
  const uint64_t length = text.size() - kLengthBytes;
  std::memcpy(text.data(), &length, kLengthBytes);
  ABSL_RETURN_IF_ERROR(
      CheckLength("header", std::string_view(text).substr(kLengthBytes)));
  return text;
}

absl::StatusOr<ShardIndex> ParseIndex(std::string_view json) {
  ABSL_RETURN_IF_ERROR(CheckLength("index", json));
  ShardIndex index;
  absl::flat_hash_map<std::string, int> numbers;
  bool has_map = false;
  const auto visit = [&](const JsonEvent& event) {
    const auto& [path, type, shard, count] = event;
    if (path.empty() || path[0] != "weight_map" || type == Type::kEnd) {
      return absl::OkStatus();
    }
    if (type != (path.size() == 1 ? Type::kObject : Type::kString)) {
      return Invalid("weight_map must be an object of file names");
    }
    has_map = true;
    if (path.size() == 1) return absl::OkStatus();
    const auto [number, fresh] = numbers.try_emplace(shard, numbers.size());
    if (fresh) {
      if (!StaysInFolder(shard)) {
        return Invalid(Named(shard, "shard"), " is not in the index's folder");
      }
      if (numbers.size() > kMaxShards) {
        return Invalid("there are more than ", kMaxShards, " shards");
      }
      index.shards.emplace_back(shard);
    }
    return index.shard_of.emplace(path[1], number->second).second
               ? absl::OkStatus()
               : Invalid(Tensor(path[1]), " is listed twice");
  };
  ABSL_RETURN_IF_ERROR(VisitJson(json, visit));
  if (!has_map) return Invalid("the index has no weight_map");
  return index;
}

absl::StatusOr<std::string> FormatIndex(const ShardIndex& index,
                                        uint64_t total_bytes) {
  std::vector<std::pair<std::string_view, int>> rows(index.shard_of.begin(),
                                                     index.shard_of.end());
  std::ranges::sort(rows);
  std::string text =
      absl::StrCat("{\n  \"metadata\": {\"total_size\": ", total_bytes,
                   "},\n  \"weight_map\": {");
  for (const auto& [tensor, shard] : rows) {
    text += text.back() == '{' ? "\n    " : ",\n    ";
    ABSL_RETURN_IF_ERROR(AppendJsonString(tensor, text));
    text += ": ";
    ABSL_RETURN_IF_ERROR(AppendJsonString(index.shards[shard], text));
  }
  text += "\n  }\n}\n";
  ABSL_RETURN_IF_ERROR(CheckLength("index", text));
  return text;
}

}  // namespace tensorstow::varmgr
