// The part of backport.py's library that the static libstdc++ cannot give.

#include <cstdlib>
#include <exception>
#include <ios>

namespace {

// Before GCC 13 each user of std::cout constructed the standard streams. Since
// then libstdc++ does, so new code on an old libstdc++ would find none.
const std::ios_base::Init kStreams;

}  // namespace

// <iostream> refers to this, only to demand a libstdc++ that does so.
void DemandStreams() __asm__("_ZSt21ios_base_library_initv");
void DemandStreams() {}

// The static library's comes with a second std::terminate and its handler.
[[noreturn]] void Terminate(std::terminate_handler handler) noexcept
    __asm__("_ZN10__cxxabiv111__terminateEPFvvE");
void Terminate(std::terminate_handler handler) noexcept {
  handler();
  std::abort();
}
