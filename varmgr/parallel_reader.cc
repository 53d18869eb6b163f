#include "tensorstow/varmgr/parallel_reader.h"

#include <algorithm>
#include <climits>
#include <mutex>

#include "absl/status/status_macros.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/base/file.h"
#include "tensorstow/varmgr/parallel.h"
#include "tensorstow/varmgr/staging.h"

namespace tensorstow::varmgr {
namespace {

constexpr uint64_t kBatchBytes = Staging::kBytes;
// A disk needs several reads in flight, however few the cores.
constexpr int kMinReaders = 4;

// Cuts the requests into batches, each of one range of one file.
class Batcher {
 public:
  explicit Batcher(std::span<const ReadRequest> requests) : rest_(requests) {}

  // Returns the batch's bytes, which are zero at the end.
  uint64_t Next(std::vector<ReadRequest>& batch) {
    batch.clear();
    uint64_t bytes = 0;
    while (!rest_.empty() && batch.size() < IOV_MAX) {
      ReadRequest part = rest_[0];
      part.offset += taken_;
      part.to += taken_;
      part.size -= taken_;
      if (part.size == 0) {
        rest_ = rest_.subspan(1);
        taken_ = 0;
        continue;
      }
      // Cuts fall on huge pages, or two threads would each clear the same one.
      const uint64_t room = kBatchBytes - ToAddress(part.to) % kBatchBytes;
      part.size = std::min(part.size, room);
      if (!batch.empty() && (part.file != batch[0].file ||
                             part.offset != batch[0].offset + bytes ||
                             part.through != batch[0].through ||
                             bytes + part.size > kBatchBytes)) {
        break;
      }
      batch.push_back(part);
      bytes += part.size;
      taken_ += part.size;
      if (part.size == room) break;
    }
    return bytes;
  }

 private:
  std::span<const ReadRequest> rest_;
  uint64_t taken_ = 0;
};

absl::Status ReadBatch(std::span<const ReadRequest> batch, uint64_t bytes,
                       Staging& staging) {
  const ReadRequest& first = batch[0];
  if (first.through == nullptr) {
    std::vector<iovec> parts;
    parts.reserve(batch.size());
    for (const ReadRequest& part : batch) parts.push_back({part.to, part.size});
    return first.file->Read(first.offset, parts);
  }
  ABSL_ASSIGN_OR_RETURN(const std::span<std::byte> buffer, staging.Get());
  iovec whole = {buffer.data(), bytes};
  ABSL_RETURN_IF_ERROR(first.file->Read(first.offset, {&whole, 1}));
  for (const ReadRequest& part : batch) {
    const absl::Status copied = first.through->Copy(
        part.to, &buffer[part.offset - first.offset], part.size);
    if (!copied.ok()) return InFile(first.file->path(), copied);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadInParallel(Session& session,
                            std::span<const ReadRequest> requests,
                            absl::FunctionRef<absl::Status(uint64_t)> advance) {
  uint64_t total = 0;
  for (const ReadRequest& request : requests) total += request.size;
  const int threads = std::min<uint64_t>(
      total / kBatchBytes, std::clamp(CoreCount(), kMinReaders, kMaxReaders));

  std::mutex mutex;
  Batcher batcher(requests);
  absl::Status status = advance(0);
  RunOnThreads(threads, [&] {
    Staging staging(session);
    std::vector<ReadRequest> batch;
    std::unique_lock lock(mutex);
    while (const uint64_t bytes = status.ok() ? batcher.Next(batch) : 0) {
      lock.unlock();
      const absl::Status read = ReadBatch(batch, bytes, staging);
      lock.lock();
      status.Update(read);
      if (status.ok()) status = advance(bytes);
    }
  });
  return status;
}

}  // namespace tensorstow::varmgr
