#include "tensorstow/perf/allocators/workloads.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <x86intrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>
#include <chrono>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/absl_check.h"
#include "tensorstow/pool/pool.h"
#include "tensorstow/pool/replay.h"

namespace tensorstow {

namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kRoundTime = std::chrono::milliseconds(30);
constexpr int kRounds = 3;
constexpr size_t kMaxSamples = 1 << 18;
constexpr uint64_t kTouchLimit = uint64_t{16} << 30;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

uint64_t Ticks() {
  _mm_lfence();
  const uint64_t ticks = __rdtsc();
  _mm_lfence();
  return ticks;
}

struct Untimed {
  [[gnu::always_inline]] void operator()(const auto& call) const { call(); }
};

struct Timed {
  void operator()(const auto& call) {
    const uint64_t start = Ticks();
    call();
    const uint64_t ticks = Ticks() - start;
    if (samples.size() < kMaxSamples) samples.push_back(ticks);
  }
  std::vector<uint32_t> samples;
};

double Percentile(std::vector<uint32_t>& samples, double share) {
  const auto nth = samples.begin() + share * (samples.size() - 1);
  std::ranges::nth_element(samples, nth);
  return *nth;
}

// `pass(thread, timer)` does `pairs` pairs. After a pass to warm up, the mean
// is the best of some rounds with no clock in them, and then each call is
// timed.
Figures Measure(int threads, double pairs, const auto& pass) {
  std::vector<Timed> timers(threads);
  std::vector<Clock::time_point> marks;
  std::barrier mark(threads, [&]() noexcept { marks.push_back(Clock::now()); });
  const auto passes = [&] {
    return std::max<int64_t>(1, kRoundTime / (marks[2] - marks[1]));
  };
  marks.reserve(kRounds + 4);
  const uint64_t first_tick = Ticks();
  const auto start = Clock::now();
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      workers.emplace_back([&, thread] {
        Untimed untimed;
        timers[thread].samples.reserve(kMaxSamples);
        mark.arrive_and_wait();
        for (int round = -2; round < kRounds; ++round) {
          for (int64_t n = round < 0 ? 1 : passes(); n > 0; --n)
            pass(thread, untimed);
          mark.arrive_and_wait();
        }
        for (int64_t n = passes() / 4; n >= 0; --n)
          pass(thread, timers[thread]);
      });
    }
  }
  const double ns_per_tick = SecondsSince(start) * 1e9 / (Ticks() - first_tick);
  auto best = Clock::duration::max();
  for (size_t i = 3; i < marks.size(); ++i)
    best = std::min(best, marks[i] - marks[i - 1]);

  Timed idle;
  for (int i = 0; i < 10'000; ++i) idle([] {});
  const double overhead = Percentile(idle.samples, 0.5);
  std::vector<uint32_t> all;
  for (const Timed& timer : timers) all.append_range(timer.samples);
  const auto percentile = [&](double share) {
    return std::max(0.0, Percentile(all, share) - overhead) * ns_per_tick;
  };
  return {std::chrono::duration<double, std::nano>(best).count() /
              (pairs * passes()),
          percentile(0.5), percentile(0.99), percentile(0.999)};
}

std::vector<uint32_t> RandomSizes(size_t count, int least, int most) {
  std::mt19937 random(1);
  std::vector<uint32_t> sizes(count);
  for (uint32_t& size : sizes)
    size = std::uniform_int_distribution(least, most)(random);
  return sizes;
}

std::vector<uint32_t> HotSizes() { return RandomSizes(1 << 16, 64, 4096); }

struct Step {
  uint64_t size;  // Zero frees.
  uint32_t slot;
};

// Slots are reused, so that the driver's own cache misses stay small.
std::vector<Step> StepsOf(const Trace& trace, uint32_t& slots) {
  std::vector<Step> steps;
  std::vector<uint32_t> slot_of(trace.size());
  std::vector<uint32_t> vacant;
  for (const TraceEvent& event : EventsOf(trace)) {
    uint32_t& slot = slot_of[event.block];
    if (event.allocate) {
      if (vacant.empty()) vacant.push_back(slots++);
      slot = vacant.back();
      vacant.pop_back();
    } else {
      vacant.push_back(slot);
    }
    steps.push_back(
        {event.allocate ? std::max<uint64_t>(trace[event.block].size, 1) : 0,
         slot});
  }
  return steps;
}

void Touch(void* block, uint64_t size) {
  for (uint64_t at = 0; at < size; at += 4096)
    static_cast<volatile char*>(block)[at] = 1;
}

double StatusBytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) {
  }
  double kib = 0;
  status >> kib;
  return kib * 1024;
}

// A virtual machine hands free memory back to its host, and whoever touches it
// next pays many times a page fault's price. This pays that for everyone.
void WarmTheMachine(uint64_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ABSL_CHECK(memory != MAP_FAILED);
  madvise(memory, bytes, MADV_HUGEPAGE);
  Touch(memory, bytes);
  munmap(memory, bytes);
}

double MinorFaults() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt;
}

Figures HotPairsOf(int threads, const auto& allocate, const auto& free) {
  const std::vector<uint32_t> sizes = HotSizes();
  return Measure(threads, sizes.size() * threads, [&](int, auto& timer) {
    const auto [my_allocate, my_free] = std::pair(allocate, free);
    for (const uint32_t size : sizes) {
      void* block = nullptr;
      timer([&]()
                __attribute__((always_inline)) { block = my_allocate(size); });
      // As after real work, the compiler knows nothing of the block or memory.
      asm volatile("" : "+r"(block) : : "memory");
      timer([&]() __attribute__((always_inline)) { my_free(block, size); });
    }
  });
}

}  // namespace

Figures HotPairs(Contender contender, int threads) {
  return HotPairsOf(
      threads, contender.allocate,
      [free = contender.free](void* block, size_t) { free(block); });
}

Figures SizedHotPairs(Contender contender, int threads) {
  return HotPairsOf(threads, contender.allocate,
                    [free = contender.free_sized](void* block, size_t size) {
                      free(block, AlignUp(size, 64));
                    });
}

Figures InlinedHotPairs(int threads) {
  Pool pool;
  return HotPairsOf(
      threads,
      [&](size_t size) __attribute__((always_inline)) {
        return pool.Allocate(size).value_or(nullptr);
      },
      [&](void* block, size_t size) __attribute__((always_inline)) {
        pool.Free(block, size).IgnoreError();
      });
}

Figures PairsOfSize(Contender contender, uint32_t size, int threads) {
  // Some peers make a system call for each large block.
  const std::vector<uint32_t> sizes =
      RandomSizes(size <= 64 << 10 ? 1 << 15 : 1 << 12, size / 2 + 1, size);
  return Measure(threads, sizes.size() * threads, [&](int, auto& timer) {
    std::array<void*, 4> held;
    for (size_t i = 0; i < sizes.size() + held.size(); ++i) {
      void*& block = held[i % held.size()];
      if (i >= held.size()) timer([&] { contender.free(block); });
      if (i >= sizes.size()) continue;
      timer([&] { block = contender.allocate(sizes[i]); });
      ABSL_CHECK(block != nullptr);
    }
  });
}

Figures HandedOverPairs(Contender contender, int threads) {
  // Blocks cross in batches, so that the queue's own cost is small.
  constexpr size_t kBatch = 256;
  struct alignas(64) Parcel {
    std::atomic<bool> full = false;
    std::array<void*, kBatch> blocks;
  };
  const std::vector<uint32_t> sizes = HotSizes();
  std::vector<std::array<Parcel, 4>> rings(threads / 2);
  return Measure(
      threads, sizes.size() * rings.size(), [&](int thread, auto& timer) {
        const bool frees = thread % 2 == 1;
        auto& ring = rings[thread / 2];
        for (size_t first = 0; first < sizes.size(); first += kBatch) {
          Parcel& parcel = ring[first / kBatch % ring.size()];
          while (parcel.full.load(std::memory_order_acquire) != frees)
            std::this_thread::yield();
          for (size_t i = 0; i < kBatch; ++i) {
            if (frees) {
              timer([&] { contender.free(parcel.blocks[i]); });
            } else {
              timer([&] {
                parcel.blocks[i] = contender.allocate(sizes[first + i]);
              });
            }
          }
          parcel.full.store(!frees, std::memory_order_release);
        }
      });
}

Figures UntouchedTrace(Contender contender, const Trace& trace, int threads) {
  uint32_t slots = 0;
  const std::vector<Step> steps = StepsOf(trace, slots);
  std::vector<std::vector<void*>> blocks(threads,
                                         std::vector<void*>(slots + 16));
  return Measure(
      threads, steps.size() / 2.0 * threads, [&](int thread, auto& timer) {
        void** mine = blocks[thread].data();
        for (const Step step : steps) {
          if (step.size == 0) {
            timer([&] { contender.free(mine[step.slot]); });
          } else {
            timer([&] { mine[step.slot] = contender.allocate(step.size); });
            ABSL_CHECK(mine[step.slot] != nullptr);
          }
        }
      });
}

Figures TouchedTrace(Contender contender, const Trace& trace) {
  Trace head = trace;
  std::ranges::stable_sort(head, {}, &TraceBlock::lower);
  uint64_t total = 0;
  std::erase_if(head, [&](const TraceBlock& block) {
    return (total += block.size) > kTouchLimit;
  });
  uint32_t slots = 0;
  const std::vector<Step> steps = StepsOf(head, slots);
  std::vector<void*> blocks(slots);
  const auto pass = [&] {
    const auto start = Clock::now();
    for (const Step step : steps) {
      if (step.size == 0) {
        contender.free(blocks[step.slot]);
        continue;
      }
      blocks[step.slot] = contender.allocate(step.size);
      Touch(blocks[step.slot], step.size);
    }
    return SecondsSince(start);
  };
  const double live = *PeakLiveBytes(head);
  Figures figures;
  WarmTheMachine(live + (1 << 30));
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak.
  const double resident_before = StatusBytes("VmRSS:");
  figures.cold_seconds = pass();
  figures.rss_over_live = (StatusBytes("VmHWM:") - resident_before) / live;
  pass();
  pass();
  const double faults_before = MinorFaults();
  figures.warm_seconds = pass();
  figures.warm_faults = MinorFaults() - faults_before;
  return figures;
}

}  // namespace tensorstow
