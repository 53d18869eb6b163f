#include "tensorstow/tools/interrupt.h"

#include <chrono>
#include <csignal>

namespace tensorstow {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> interrupted = false;
std::atomic<Clock::time_point> first_interrupt = Clock::time_point();

// One Ctrl-C may arrive twice: directly, and passed on by a parent.
void OnInterrupt(int signal) {
  Clock::time_point first;
  const Clock::time_point now = Clock::now();
  interrupted = true;
  if (!first_interrupt.compare_exchange_strong(first, now) &&
      now - first > std::chrono::seconds(1)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

const std::atomic<bool>& CatchInterrupt() {
  std::signal(SIGINT, OnInterrupt);
  return interrupted;
}

}  // namespace tensorstow
