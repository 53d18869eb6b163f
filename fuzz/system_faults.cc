#include "tensorstow/fuzz/system_faults.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace tensorstow {
namespace {

// On x86-64, each argument and result of these calls is one register.
using Word = int64_t;

constinit std::atomic<int> pauses = 1;
constinit std::atomic<uint64_t> calls = 0;
constinit std::atomic<uint64_t> chosen = 0;
constinit std::atomic<const char*> failed = "";
constinit std::atomic<int64_t> mapped_bytes = 0;

bool Fails(const char* name) {
  if (pauses != 0 || ++calls != chosen) return false;
  failed = name;
  return true;
}

Word Forward(const char* name, int error, Word number, auto... arguments) {
  if (Fails(name)) {
    errno = error;
    return -1;
  }
  return syscall(number, arguments...);
}

}  // namespace

void SystemFaults::FailCall(uint64_t nth) {
  calls = 0;
  chosen = nth;
  failed = "";
  mapped_bytes = 0;
  --pauses;
}

SystemFaults::Report SystemFaults::Stop() {
  ++pauses;
  return {calls, failed.load(), mapped_bytes};
}

SystemFaults::Pause::Pause() { ++pauses; }
SystemFaults::Pause::~Pause() { --pauses; }

// The C library's headers declare these symbols with other types.
#define TS_STAND_IN(symbol)                                               \
  Word StandIn_##symbol(Word, Word, Word, Word, Word, Word) asm(#symbol); \
  Word StandIn_##symbol([[maybe_unused]] Word a, [[maybe_unused]] Word b, \
                        [[maybe_unused]] Word c, [[maybe_unused]] Word d, \
                        [[maybe_unused]] Word e, [[maybe_unused]] Word f)
#define TS_FORWARD(call, error)                                   \
  TS_STAND_IN(call) {                                             \
    return Forward(#call, (error), SYS_##call, a, b, c, d, e, f); \
  }

TS_FORWARD(access, EIO)
TS_FORWARD(fchmod, EIO)
TS_FORWARD(flock, ENOLCK)
TS_FORWARD(linkat, ENOSPC)
TS_FORWARD(madvise, EAGAIN)
TS_FORWARD(mincore, EAGAIN)
TS_FORWARD(mkdir, ENOSPC)
TS_FORWARD(mprotect, ENOMEM)
TS_FORWARD(mremap, ENOMEM)
TS_FORWARD(open, EMFILE)
TS_FORWARD(openat, EMFILE)
TS_FORWARD(rename, ENOSPC)
TS_FORWARD(unlink, EIO)

// No test cuts the power, so these need not wait for the disk.
TS_STAND_IN(fsync) { return Forward("fsync", EIO, SYS_sched_yield); }
TS_STAND_IN(fdatasync) { return Forward("fdatasync", EIO, SYS_sched_yield); }
TS_STAND_IN(sync_file_range) {
  return Forward("sync_file_range", EIO, SYS_sched_yield);
}

TS_STAND_IN(preadv) {
  return Forward("preadv", EIO, SYS_preadv, a, b, c, d, 0);
}
TS_STAND_IN(pwrite) {
  return Forward("pwrite", ENOSPC, SYS_pwrite64, a, b, c, d);
}
// The C library that we build against reaches the stat calls through these.
// NOLINTBEGIN(bugprone-reserved-identifier)
TS_STAND_IN(__xstat) { return Forward("stat", EIO, SYS_stat, b, c); }
TS_STAND_IN(__fxstat) { return Forward("fstat", EIO, SYS_fstat, b, c); }
TS_STAND_IN(__lxstat) { return Forward("lstat", EIO, SYS_lstat, b, c); }
// NOLINTEND(bugprone-reserved-identifier)

TS_STAND_IN(mmap) {
  const Word start = Forward("mmap", ENOMEM, SYS_mmap, a, b, c, d, e, f);
  if (start != -1 && (d & MAP_FIXED) == 0) mapped_bytes += b;
  return start;
}

TS_STAND_IN(munmap) {
  const Word result = Forward("munmap", ENOMEM, SYS_munmap, a, b);
  if (result == 0) mapped_bytes -= b;
  return result;
}

TS_STAND_IN(pthread_create) {
  if (Fails("pthread_create")) return EAGAIN;
  // A sanitizer must see each thread start.
  void* next = dlsym(RTLD_DEFAULT, "__interceptor_pthread_create");
  if (next == nullptr) next = dlsym(RTLD_NEXT, "pthread_create");
  return reinterpret_cast<int (*)(Word, Word, Word, Word)>(next)(a, b, c, d);
}

}  // namespace tensorstow
