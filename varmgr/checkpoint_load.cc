#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/arena/cuda/device.h"
#include "tensorstow/base/file.h"
#include "tensorstow/varmgr/checkpoint.h"
#include "tensorstow/varmgr/checkpoint_files.h"
#include "tensorstow/varmgr/parallel_reader.h"
#include "tensorstow/varmgr/scratch.h"

namespace tensorstow {
namespace {

using varmgr::Named;
using varmgr::ReadRequest;
using varmgr::Scratch;
using varmgr::Shard;
using varmgr::TensorEntry;

// Tensors that must be converted are read about this many bytes at a time.
constexpr uint64_t kConversionBytes = uint64_t{64} << 20;

CheckpointInfo Summarize(std::vector<Shard> shards) {
  CheckpointInfo info = {.files = static_cast<int>(shards.size())};
  for (Shard& shard : shards) {
    info.metadata.merge(shard.header.metadata);
    for (TensorEntry& tensor : shard.header.tensors) {
      info.bytes += tensor.size;
      info.tensors.push_back(
          {std::move(tensor.name), std::move(tensor.descriptor)});
    }
  }
  return info;
}

class Loader {
 public:
  Loader(Session& session, const std::string& path, const LoadOptions& options)
      : session_(session), path_(path), options_(options) {}

  // Takes all memory first, so that a lack of it shows before anything is read.
  absl::Status Load(std::span<const Shard> shards) {
    for (const Shard& shard : shards) {
      for (const TensorEntry& tensor : shard.header.tensors) {
        ABSL_RETURN_IF_ERROR(CheckInterrupt());
        const absl::Status planned = Plan(shard, tensor);
        if (!planned.ok()) return InFile(shard.file.path(), planned);
      }
    }
    ABSL_RETURN_IF_ERROR(Read(direct_));
    ABSL_RETURN_IF_ERROR(ReadAndConvert());
    for (const Shard& shard : shards) {
      ABSL_RETURN_IF_ERROR(shard.file.CheckUnchanged());
    }
    const absl::Status committed = Commit();
    return committed.ok() ? committed : InFile(path_, committed);
  }

 private:
  // A tensor that stops in host memory on its way to a variable.
  struct Stopover {
    Variable variable;
    ReadRequest request;
    Scratch bytes = {};
  };

  absl::Status Plan(const Shard& shard, const TensorEntry& tensor) {
    total_ += tensor.size;
    Variable variable = session_.Find(tensor.name);
    const Descriptor& form = variable ? variable.original() : tensor.descriptor;
    if (form.type != tensor.descriptor.type ||
        StorageShape(form) != tensor.descriptor.shape) {
      return absl::InvalidArgumentError(absl::StrCat(
          Named(tensor.name, "tensor"), " is ", ToString(tensor.descriptor),
          ", and its variable is ", ToString(form)));
    }
    const bool exists = variable && variable.has_memory();
    if (!exists) {
      ABSL_ASSIGN_OR_RETURN(variable,
                            session_.Stage(tensor.name, form, options_.kind));
    }
    (exists ? existing_ : staged_).push_back(variable);

    ReadRequest request = {&shard.file, shard.data_offset + tensor.offset,
                           tensor.size,
                           static_cast<std::byte*>(variable.data())};
    if (exists && !options_.overwrite_in_place) {
      ABSL_ASSIGN_OR_RETURN(Scratch bytes, Scratch::Allocate(tensor.size));
      request.to = bytes.bytes().data();
      const bool sure =
          variable.host_accessible() && variable.stored_as_original();
      (sure ? sure_ : unsure_).push_back({variable, request, std::move(bytes)});
    } else if (!variable.stored_as_original()) {
      to_convert_.push_back({variable, request});
      return absl::OkStatus();
    } else if (!variable.host_accessible()) {
      request.through = variable.record().memory.get();
    }
    direct_.push_back(request);
    return absl::OkStatus();
  }

  absl::Status CheckInterrupt() const {
    if (options_.interrupt == nullptr || !*options_.interrupt) {
      return absl::OkStatus();
    }
    return absl::CancelledError(path_ + ": the load was interrupted");
  }

  absl::Status Read(std::span<const ReadRequest> requests) {
    return varmgr::ReadInParallel(session_, requests, [&](uint64_t bytes) {
      done_ += bytes;
      if (options_.progress) options_.progress(done_, total_);
      return CheckInterrupt();
    });
  }

  absl::Status ReadAndConvert() {
    for (std::span<Stopover> rest = to_convert_; !rest.empty();) {
      std::vector<ReadRequest> requests;
      for (uint64_t bytes = 0;
           requests.size() < rest.size() && bytes < kConversionBytes;) {
        Stopover& next = rest[requests.size()];
        ABSL_ASSIGN_OR_RETURN(next.bytes, Scratch::Allocate(next.request.size));
        next.request.to = next.bytes.bytes().data();
        requests.push_back(next.request);
        bytes += next.request.size;
      }
      ABSL_RETURN_IF_ERROR(Read(requests));
      for (Stopover& next : rest.first(requests.size())) {
        ABSL_RETURN_IF_ERROR(next.variable.Write(next.bytes.bytes()));
        next.bytes = {};
      }
      rest = rest.subspan(requests.size());
    }
    return absl::OkStatus();
  }

  // Steps that can fail come first, and keep what they overwrite.
  absl::Status Commit() {
    for (const Variable& variable : existing_) {
      const Variable now = session_.Find(variable.name());
      if (!now || now.logical_address() != variable.logical_address()) {
        return absl::AbortedError(absl::StrCat(
            Named(variable.name()), " was changed by another call meanwhile"));
      }
    }
    size_t overwritten = 0;
    absl::Cleanup undo = [&] {
      for (const Stopover& old : std::span(unsure_).first(overwritten)) {
        Insist([&] { return old.variable.WriteStored(0, old.bytes.bytes()); });
      }
    };
    for (auto& [variable, request, bytes] : unsure_) {
      ABSL_ASSIGN_OR_RETURN(Scratch old, Scratch::Allocate(variable.size()));
      ABSL_RETURN_IF_ERROR(variable.ReadStored(0, old.bytes()));
      const Scratch value = std::exchange(bytes, std::move(old));
      ++overwritten;
      ABSL_RETURN_IF_ERROR(variable.Write(value.bytes()));
    }
    ABSL_RETURN_IF_ERROR(session_.Commit(staged_));
    std::move(undo).Cancel();
    for (const Stopover& next : sure_) {
      ABSL_RETURN_IF_ERROR(next.variable.Write(next.bytes.bytes()));
    }
    return absl::OkStatus();
  }

  Session& session_;
  const std::string& path_;
  const LoadOptions& options_;
  std::vector<Variable> staged_, existing_;
  std::vector<ReadRequest> direct_;
  std::vector<Stopover> to_convert_;
  // New values of existing variables, by whether writing them is sure to work.
  std::vector<Stopover> sure_, unsure_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

}  // namespace

absl::StatusOr<CheckpointInfo> InspectCheckpoint(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(auto shards, varmgr::OpenCheckpoint(path));
  return Summarize(std::move(shards));
}

absl::StatusOr<CheckpointInfo> LoadCheckpoint(Session& session,
                                              const std::string& path,
                                              const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(auto shards, varmgr::OpenCheckpoint(path));
  if (options.filter) {
    for (Shard& shard : shards) {
      std::erase_if(shard.header.tensors, [&](const TensorEntry& tensor) {
        return !options.filter(tensor.name);
      });
    }
  }
  ABSL_RETURN_IF_ERROR(Loader(session, path, options).Load(shards));
  return Summarize(std::move(shards));
}

}  // namespace tensorstow
