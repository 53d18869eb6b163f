// Fails one chosen call to the operating system. A program that links this has
// its own mmap, open, rename and the rest, which the C++ library and oneTBB use
// too. Calls that the C library makes for itself, as malloc's, are not seen.
//
//   SystemFaults::FailCall(nth);
//   Work();
//   const SystemFaults::Report report = SystemFaults::Stop();

#ifndef TENSORSTOW_FUZZ_SYSTEM_FAULTS_H_
#define TENSORSTOW_FUZZ_SYSTEM_FAULTS_H_

#include <cstdint>
#include <string_view>

namespace tensorstow {

// Thread-safe. Calls are counted over all threads.
class SystemFaults {
 public:
  struct Report {
    uint64_t calls = 0;
    std::string_view failed;   // The call's name, if the count got that far.
    int64_t mapped_bytes = 0;  // Those mapped, less those unmapped.
  };

  // Starts to count, from 1. With zero, no call fails.
  static void FailCall(uint64_t nth);
  static Report Stop();

  // While one lives, calls are neither counted nor failed.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();
  };
};

}  // namespace tensorstow

#endif  // TENSORSTOW_FUZZ_SYSTEM_FAULTS_H_
