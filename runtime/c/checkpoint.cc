// The checkpoints of session.h.

#include "tensorstow/varmgr/checkpoint.h"

#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/c/session.h"
#include "tensorstow/runtime/c/session_handle.h"

namespace tensorstow::c_api {
namespace {

// What the caller reads, with the text that it points to.
struct OwnedInfo : ts_checkpoint_info {
  std::map<std::string, std::string> text;
  std::vector<ts_metadata> entries;
};

absl::Status Hand(absl::StatusOr<CheckpointInfo> result,
                  ts_checkpoint_info** info) {
  if (!result.ok() || info == nullptr) return result.status();
  auto owned = std::make_unique<OwnedInfo>();
  owned->text = std::move(result->metadata);
  for (const auto& [key, value] : owned->text) {
    owned->entries.push_back({key.c_str(), value.c_str()});
  }
  static_cast<ts_checkpoint_info&>(*owned) = {
      result->tensors.size(), result->bytes, result->files,
      owned->entries.size(), owned->entries.data()};
  *info = owned.release();
  return absl::OkStatus();
}

absl::StatusOr<SaveOptions> ToSaveOptions(const ts_save_options& given) {
  absl::Status null =
      absl::InvalidArgumentError("a name or the metadata is null");
  SaveOptions options = {.interrupt = FlagOf(given.interrupt)};
  if (given.max_shard_bytes != 0)
    options.max_shard_bytes = given.max_shard_bytes;
  if (given.names != nullptr) {
    options.names.emplace();
    for (const char* name : std::span(given.names, given.name_count)) {
      if (name == nullptr) return null;
      options.names->emplace_back(name);
    }
  }
  if (given.metadata == nullptr && given.metadata_count != 0) return null;
  for (const auto& [key, value] :
       std::span(given.metadata, given.metadata_count)) {
    if (key == nullptr || value == nullptr) return null;
    options.metadata[key] = value;
  }
  return options;
}

}  // namespace

extern "C" {

ts_status ts_checkpoint_load(ts_session* session, const char* path,
                             const ts_load_options* options,
                             ts_checkpoint_info** info) {
  const auto load = [&]() -> absl::Status {
    const ts_load_options given = options ? *options : ts_load_options{};
    LoadOptions how = {.interrupt = FlagOf(given.interrupt)};
    ABSL_ASSIGN_OR_RETURN(how.kind, ToMemoryKind(given.memory));
    return Hand(LoadCheckpoint(*session->session, path, how), info);
  };
  return Call(load, session, path);
}

ts_status ts_checkpoint_save(ts_session* session, const char* path,
                             const ts_save_options* options,
                             ts_checkpoint_info** info) {
  const auto save = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(
        const SaveOptions how,
        ToSaveOptions(options ? *options : ts_save_options{}));
    return Hand(SaveCheckpoint(*session->session, path, how), info);
  };
  return Call(save, session, path);
}

void ts_checkpoint_info_release(ts_checkpoint_info* info) {
  delete static_cast<OwnedInfo*>(info);
}

}  // extern "C"
}  // namespace tensorstow::c_api
