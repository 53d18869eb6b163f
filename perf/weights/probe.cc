// Lets Python run conversions on NumPy's own buffers, and the two baselines:
// memcpy and plain reads.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "tensorstow/arena/backing.h"
#include "tensorstow/arena/host_memory.h"
#include "tensorstow/varmgr/convert.h"
#include "tensorstow/varmgr/descriptor.h"
#include "tensorstow/varmgr/parallel.h"
#include "tensorstow/varmgr/road.h"

namespace tensorstow {
namespace {

// Mirrored in probe.py. A null target leaves that step out.
struct Conversion {
  const char* type;
  const char* layout;
  const int64_t* shape;
  int64_t rank;
  const int64_t* to_axes;
  const char* to_layout;
  const char* to_type;
};

absl::Status Convert(const Conversion& job, std::span<const std::byte> from,
                     std::span<std::byte> to) {
  Descriptor start = {.shape = Extents(job.shape, job.shape + job.rank)};
  ABSL_ASSIGN_OR_RETURN(start.type, ParseDtype(job.type));
  ABSL_ASSIGN_OR_RETURN(start.layout, ParseLayout(job.layout));
  ABSL_ASSIGN_OR_RETURN(Road road, Road::From(start));
  if (job.to_axes != nullptr) {
    ABSL_RETURN_IF_ERROR(road.Transpose(std::span(job.to_axes, job.rank)));
  }
  if (job.to_layout != nullptr) {
    ABSL_ASSIGN_OR_RETURN(const Layout layout, ParseLayout(job.to_layout));
    ABSL_RETURN_IF_ERROR(road.ToLayout(layout));
  }
  if (job.to_type != nullptr) {
    ABSL_ASSIGN_OR_RETURN(const Dtype type, ParseDtype(job.to_type));
    ABSL_RETURN_IF_ERROR(road.Cast(type));
  }
  return ConvertData(road, from, to);
}

}  // namespace

extern "C" bool ProbeConvert(const Conversion* job, const std::byte* from,
                             size_t from_size, std::byte* to, size_t to_size) {
  const absl::Status status = Convert(*job, {from, from_size}, {to, to_size});
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok();
}

// One memcpy for each core.
extern "C" void ProbeCopy(const std::byte* from, std::byte* to, int64_t size) {
  varmgr::ParallelRanges(size, size / varmgr::CoreCount() + 1,
                         [&](int64_t begin, int64_t end) {
                           std::memcpy(to + begin, from + begin, end - begin);
                         });
}

// Reads the file into fresh huge pages, a piece a call, and returns the seconds
// or a negative number.
extern "C" double ProbeRead(const char* path, int threads, int64_t piece) {
  const auto start = std::chrono::steady_clock::now();
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return -1;
  const absl::Cleanup closer = [fd] { close(fd); };
  const int64_t size = lseek(fd, 0, SEEK_END);
  HostMemory memory;
  const uint64_t bytes = AlignUp(size, HostMemory::kHugePageBytes);
  const absl::StatusOr<uint64_t> address = memory.Reserve(bytes);
  if (!address.ok()) return -1;
  const absl::Cleanup release = [&] { memory.Unreserve({*address, bytes}); };
  if (!memory.Commit({*address, bytes}).ok()) return -1;

  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> done = 0;
  varmgr::RunOnThreads(threads, [&] {
    for (int64_t at = 0; (at = next.fetch_add(piece)) < size;) {
      done +=
          pread(fd, ToPointer(*address + at), std::min(piece, size - at), at);
    }
  });
  const std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start;
  return done == size ? elapsed.count() : -1;
}

}  // namespace tensorstow
