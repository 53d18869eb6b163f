#include "tensorstow/varmgr/mpi/broadcast.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/mpi/manifest.h"

namespace tensorstow {
namespace {

// Bounds the staging for device memory, and packs small variables together.
constexpr uint64_t kBatchBytes = uint64_t{16} << 20;
constexpr uint64_t kMaxPackedBytes = uint64_t{256} << 10;

using Names = std::set<std::string, std::less<>>;

// Sends variables in their original form. Every rank cuts the same batches,
// whatever memory and roads its own variables have.
class Transfer {
 public:
  Transfer(const Ranks& ranks, int root) : ranks_(ranks), root_(root) {}

  absl::Status Run(std::span<const Variable> variables) {
    for (const Variable& variable : variables) {
      const uint64_t size = variable.original_size();
      for (uint64_t at = 0; at < size; at += kBatchBytes) {
        const uint64_t part = std::min(size - at, kBatchBytes);
        if (size > kMaxPackedBytes || bytes_ + part > kBatchBytes) {
          ABSL_RETURN_IF_ERROR(Flush());
        }
        batch_.push_back({&variable, at, part});
        bytes_ += part;
        if (size > kMaxPackedBytes) ABSL_RETURN_IF_ERROR(Flush());
      }
    }
    ABSL_RETURN_IF_ERROR(Flush());
    return ranks_.Agree(local_);
  }

 private:
  struct Part {
    const Variable* variable;
    uint64_t offset;
    uint64_t size;
  };

  absl::Status Flush() {
    if (batch_.empty()) return absl::OkStatus();
    const Variable& first = *batch_.front().variable;
    const bool direct = batch_.size() == 1 && first.host_accessible() &&
                        first.road() == nullptr;
    if (!direct && staging_.size() < bytes_) staging_.resize(bytes_);
    const std::span<std::byte> message(
        direct ? static_cast<std::byte*>(first.data()) + batch_.front().offset
               : staging_.data(),
        bytes_);
    const bool sending = ranks_.rank() == root_;
    if (!direct && sending) Stage(message, &Transfer::Export);
    ABSL_RETURN_IF_ERROR(ranks_.Agree(local_));
    ABSL_RETURN_IF_ERROR(ranks_.Broadcast(message, root_));
    if (!direct && !sending) Stage(message, &Transfer::Import);
    batch_.clear();
    bytes_ = 0;
    return absl::OkStatus();
  }

  void Stage(std::span<std::byte> message, auto copy) {
    for (const Part& part : batch_) {
      local_.Update((this->*copy)(part, message.first(part.size)));
      message = message.subspan(part.size);
    }
  }

  absl::Status Export(const Part& part, std::span<std::byte> to) {
    const Variable& variable = *part.variable;
    if (variable.road() == nullptr) return variable.ReadStored(part.offset, to);
    if (part.offset == 0) {
      whole_.resize(variable.original_size());
      ABSL_RETURN_IF_ERROR(variable.Read(whole_));
    }
    std::copy_n(whole_.begin() + part.offset, part.size, to.begin());
    return absl::OkStatus();
  }

  absl::Status Import(const Part& part, std::span<std::byte> from) {
    const Variable& variable = *part.variable;
    if (variable.road() == nullptr)
      return variable.WriteStored(part.offset, from);
    whole_.resize(variable.original_size());
    std::ranges::copy(from, whole_.begin() + part.offset);
    return part.offset + part.size == whole_.size() ? variable.Write(whole_)
                                                    : absl::OkStatus();
  }

  const Ranks& ranks_;
  const int root_;
  std::vector<Part> batch_;
  uint64_t bytes_ = 0;
  std::vector<std::byte> staging_;
  std::vector<std::byte> whole_;  // A converted variable's original form.
  absl::Status local_;
};

// Takes `path` to be the source if it is not null, and otherwise the session.
absl::StatusOr<Manifest> Offer(Session& session, const std::string* path,
                               const Names* names) {
  Manifest manifest;
  if (path != nullptr) {
    ABSL_ASSIGN_OR_RETURN(CheckpointInfo info, InspectCheckpoint(*path));
    for (auto& [name, descriptor] : info.tensors) {
      manifest.push_back({std::move(name), std::move(descriptor)});
    }
  } else {
    for (const Variable& variable : session.List()) {
      if (!variable.has_memory()) continue;
      manifest.push_back({std::string(variable.name()), variable.original()});
    }
  }
  if (names == nullptr) return manifest;
  Names missing = *names;
  std::erase_if(manifest, [&](const ManifestEntry& entry) {
    return missing.erase(entry.name) == 0;
  });
  if (missing.empty()) return manifest;
  return absl::NotFoundError(
      absl::StrCat("there is no value of \"", *missing.begin(), "\" to send"));
}

// One rank's side of a broadcast.
struct Endpoints {
  std::vector<Variable> all;
  std::vector<Variable> staged;

  absl::Status Open(Session& session, const Manifest& manifest, MemoryKind kind,
                    bool sending) {
    for (const ManifestEntry& entry : manifest) {
      Variable variable = session.Find(entry.name);
      const Descriptor& form =
          variable ? variable.original() : entry.descriptor;
      // A checkpoint records no layout, so plain goes with any.
      if (form.type != entry.descriptor.type ||
          (form != entry.descriptor &&
           (StorageShape(form) != StorageShape(entry.descriptor) ||
            (form.layout != Layout::kPlain &&
             entry.descriptor.layout != Layout::kPlain)))) {
        return absl::FailedPreconditionError(absl::StrCat(
            "\"", entry.name, "\" is ", ToString(form), " here, but ",
            ToString(entry.descriptor), " at the root"));
      }
      if (!variable || !variable.has_memory()) {
        if (sending) {
          return absl::NotFoundError(
              absl::StrCat("\"", entry.name, "\" was freed meanwhile"));
        }
        ABSL_ASSIGN_OR_RETURN(variable, session.Stage(entry.name, form, kind));
        staged.push_back(variable);
      }
      all.push_back(std::move(variable));
    }
    return absl::OkStatus();
  }
};

absl::Status AgreeOnNames(const Ranks& ranks, const Names& names, int root) {
  Manifest mine;
  for (const std::string& name : names) mine.push_back({name});
  const std::string encoded = EncodeManifest(mine);
  ABSL_ASSIGN_OR_RETURN(const std::string roots,
                        ranks.BroadcastText(encoded, root));
  return ranks.Agree(roots == encoded
                         ? absl::OkStatus()
                         : absl::FailedPreconditionError(
                               "it names other variables than the root does"));
}

absl::Status Share(const Ranks& ranks, Session& session,
                   const std::string* path, const BroadcastOptions& options) {
  const int root = options.root;
  ABSL_RETURN_IF_ERROR(ranks.Begin(absl::StrCat(
      path ? "load and " : "", "broadcast ", options.names ? "some" : "all",
      " variables from rank ", root)));
  if (root < 0 || root >= ranks.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there is no rank ", root));
  }
  const bool sending = ranks.rank() == root;
  Names names;
  if (options.names) {
    names.insert(options.names->begin(), options.names->end());
    ABSL_RETURN_IF_ERROR(AgreeOnNames(ranks, names, root));
  }

  absl::StatusOr<Manifest> manifest = Manifest();
  if (sending)
    manifest = Offer(session, path, options.names ? &names : nullptr);
  ABSL_RETURN_IF_ERROR(ranks.Agree(manifest.status()));
  ABSL_ASSIGN_OR_RETURN(const std::string encoded,
                        ranks.BroadcastText(EncodeManifest(*manifest), root));
  ABSL_ASSIGN_OR_RETURN(const Manifest agreed, DecodeManifest(encoded));

  // The root loads only once the others are ready, so that a refusal by any of
  // them leaves its session as it was too.
  Endpoints ends;
  const auto open = [&] {
    return ends.Open(session, agreed, options.kind, sending);
  };
  ABSL_RETURN_IF_ERROR(ranks.Agree(sending ? absl::OkStatus() : open()));
  absl::Status ready;
  if (sending && path != nullptr) {
    const auto wanted = [&](std::string_view name) {
      return !options.names || names.contains(name);
    };
    ready = LoadCheckpoint(session, *path, {options.kind, wanted}).status();
  }
  if (sending && ready.ok()) ready = open();
  ABSL_RETURN_IF_ERROR(ranks.Agree(ready));

  ABSL_RETURN_IF_ERROR(Transfer(ranks, root).Run(ends.all));
  return ranks.Agree(session.Commit(ends.staged));
}

}  // namespace

absl::Status BroadcastVariables(const Ranks& ranks, Session& session,
                                const BroadcastOptions& options) {
  return Share(ranks, session, nullptr, options);
}

absl::Status LoadAndBroadcast(const Ranks& ranks, Session& session,
                              const std::string& path,
                              const BroadcastOptions& options) {
  return Share(ranks, session, &path, options);
}

}  // namespace tensorstow
