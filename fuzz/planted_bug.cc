// A fuzzer for the campaign's tests. While PLANTED_BUG is set, an input with a
// '!' somewhere after a '?' crashes it.

#include <cstddef>
#include <cstdlib>

namespace {
volatile int sink = 0;
}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  bool asked = false;
  for (size_t i = 0; i < size; ++i) {
    if (data[i] == 'a') sink = 1;
    if (data[i] == '?') asked = true;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it has one thread.
    if (asked && data[i] == '!' && std::getenv("PLANTED_BUG") != nullptr)
      std::abort();
  }
  return 0;
}
