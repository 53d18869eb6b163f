#include <algorithm>
#include <functional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/base/file.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/checkpoint_writer.h"
#include "tensorstow/varmgr/host_value.h"
#include "tensorstow/varmgr/safetensors.h"
#include "tensorstow/varmgr/staging.h"

namespace tensorstow {
namespace {

using varmgr::CheckpointWriter;
using varmgr::DraftFile;
using varmgr::Staging;

struct ShardPlan {
  std::vector<Variable> variables;
  std::vector<varmgr::TensorEntry> tensors;
  std::string header;
};

absl::StatusOr<std::vector<Variable>> Select(Session& session,
                                             const SaveOptions& options) {
  std::vector<Variable> variables;
  if (options.names) {
    for (const std::string& name : *options.names) {
      ABSL_ASSIGN_OR_RETURN(variables.emplace_back(), session.Get(name));
    }
    std::ranges::sort(variables, {}, &Variable::name);
    variables.erase(std::ranges::unique(variables, {}, &Variable::name).begin(),
                    variables.end());
  } else {
    variables = session.List();
  }
  // A closed session lists nothing, which must not replace a checkpoint.
  ABSL_RETURN_IF_ERROR(session.CheckOpen());
  for (const Variable& variable : variables) {
    ABSL_RETURN_IF_ERROR(variable.CheckRange(0, 0));
  }
  return variables;
}

// With the widest elements first, every tensor is aligned for its type.
absl::Status LayOut(ShardPlan& shard, const varmgr::Metadata& metadata) {
  std::ranges::stable_sort(shard.variables, std::greater(),
                           [](const Variable& variable) {
                             return DtypeBits(variable.original().type);
                           });
  uint64_t offset = 0;
  for (const Variable& variable : shard.variables) {
    const Descriptor& form = variable.original();
    shard.tensors.push_back({std::string(variable.name()),
                             {form.type, StorageShape(form)},
                             offset,
                             variable.original_size()});
    offset += shard.tensors.back().size;
  }
  ABSL_ASSIGN_OR_RETURN(shard.header,
                        varmgr::FormatHeader(shard.tensors, metadata));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ShardPlan>> PlanShards(Session& session,
                                                  const SaveOptions& options,
                                                  uint64_t max_bytes) {
  ABSL_ASSIGN_OR_RETURN(auto variables, Select(session, options));
  std::vector<ShardPlan> shards(1);
  uint64_t bytes = 0;
  for (Variable& variable : variables) {
    const uint64_t size = variable.original_size();
    if (bytes != 0 && size != 0 && bytes + size > max_bytes) {
      shards.emplace_back();
      bytes = 0;
    }
    bytes += size;
    shards.back().variables.push_back(std::move(variable));
  }
  if (shards.size() > varmgr::kMaxShards) {
    return absl::InvalidArgumentError(
        absl::StrCat("max_shard_bytes makes ", shards.size(),
                     " shards, and the limit is ", varmgr::kMaxShards));
  }
  for (ShardPlan& shard : shards) {
    ABSL_RETURN_IF_ERROR(LayOut(shard, options.metadata));
  }
  return shards;
}

// `proceed` is asked before each piece.
absl::Status AppendValue(const Variable& variable, DraftFile& file,
                         Staging& staging,
                         absl::FunctionRef<absl::Status()> proceed) {
  const bool staged =
      !variable.host_accessible() && variable.stored_as_original();
  varmgr::HostValue value;
  if (!staged) {
    ABSL_ASSIGN_OR_RETURN(value, varmgr::HostValue::Of(variable));
  }
  const uint64_t size = variable.original_size();
  for (uint64_t offset = 0; offset < size; offset += Staging::kBytes) {
    ABSL_RETURN_IF_ERROR(proceed());
    const uint64_t length = std::min(Staging::kBytes, size - offset);
    if (staged) {
      ABSL_ASSIGN_OR_RETURN(const std::span<std::byte> buffer, staging.Get());
      ABSL_RETURN_IF_ERROR(variable.ReadStored(offset, buffer.first(length)));
      ABSL_RETURN_IF_ERROR(file.Append(buffer.first(length)));
    } else {
      ABSL_RETURN_IF_ERROR(file.Append(value.bytes.subspan(offset, length)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckpointInfo> SaveCheckpoint(Session& session,
                                              const std::string& path,
                                              const SaveOptions& options) {
  const auto proceed = [&] {
    return options.interrupt != nullptr && *options.interrupt
               ? absl::CancelledError(path + ": the save was interrupted")
               : absl::OkStatus();
  };
  CheckpointWriter writer(path);
  const auto shards =
      PlanShards(session, options,
                 writer.TakesShards() ? options.max_shard_bytes : UINT64_MAX);
  if (!shards.ok()) return InFile(path, shards.status());

  ABSL_RETURN_IF_ERROR(writer.Open(shards->size()));
  Staging staging(session);
  CheckpointInfo info = {.metadata = options.metadata};
  varmgr::ShardIndex index;
  for (const ShardPlan& shard : *shards) {
    ABSL_ASSIGN_OR_RETURN(DraftFile* const file, writer.AddShard());
    ABSL_RETURN_IF_ERROR(file->Append(std::as_bytes(std::span(shard.header))));
    for (const Variable& variable : shard.variables) {
      ABSL_RETURN_IF_ERROR(AppendValue(variable, *file, staging, proceed));
    }
    ABSL_RETURN_IF_ERROR(file->Finish());
    for (const varmgr::TensorEntry& tensor : shard.tensors) {
      index.shard_of[tensor.name] = info.files;
      info.tensors.push_back({tensor.name, tensor.descriptor});
      info.bytes += tensor.size;
    }
    ++info.files;
  }
  ABSL_RETURN_IF_ERROR(proceed());
  ABSL_RETURN_IF_ERROR(writer.Publish(std::move(index), info.bytes));
  return info;
}

}  // namespace tensorstow
