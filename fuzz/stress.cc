#include "tensorstow/fuzz/stress.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tensorstow {

namespace {

constexpr size_t kMaxHeld = 48;
constexpr uint64_t kFaultPeriod = 7;

struct Block {
  void* start = nullptr;
  size_t size = 0;
  uint8_t tag = 0;

  uintptr_t address() const { return reinterpret_cast<uintptr_t>(start); }
};

// Every byte at both ends of a block, and some in each page between.
void VisitSamples(const Block& block, size_t limit, const auto& visit) {
  constexpr size_t kEdge = 96;
  auto* bytes = static_cast<uint8_t*>(block.start);
  for (size_t at = 0; at < std::min(block.size, limit);) {
    visit(bytes[at], static_cast<uint8_t>(block.tag + at));
    at = at < kEdge || at + kEdge >= block.size
             ? at + 1
             : std::min(at + 4093, block.size - kEdge);
  }
}

// What the threads of a round share.
class Model {
 public:
  // The shadow's lock orders the threads, which can hide a race from TSan, so
  // some rounds rely on contents alone.
  explicit Model(bool shadowed) : shadowed_(shadowed) {}

  absl::Status Add(const Block& block) {
    if (!shadowed_) return absl::OkStatus();
    const std::lock_guard lock(mutex_);
    const auto above = ends_.lower_bound(block.address() + block.size);
    if (above != ends_.begin() && std::prev(above)->second > block.address()) {
      return absl::InternalError(
          absl::StrFormat("the block of %d bytes at %p overlaps a live one",
                          block.size, block.start));
    }
    ends_[block.address()] = block.address() + block.size;
    return absl::OkStatus();
  }
  void Remove(const Block& block) {
    if (!shadowed_) return;
    const std::lock_guard lock(mutex_);
    ends_.erase(block.address());
  }
  // Leaves a block for another thread, and takes the one left before.
  std::optional<Block> Swap(std::optional<Block> block) {
    const std::lock_guard lock(mutex_);
    return std::exchange(handed_over_, block);
  }

 private:
  const bool shadowed_;
  std::mutex mutex_;
  std::map<uintptr_t, uintptr_t> ends_;
  std::optional<Block> handed_over_;
};

class Worker {
 public:
  Worker(StressSubject& subject, Model& model, Program& program,
         const StressOptions& options)
      : subject_(subject),
        model_(model),
        program_(program),
        options_(options) {}

  absl::Status Run() {
    while (program_.Next()) ABSL_RETURN_IF_ERROR(Step());
    if (const auto left = model_.Swap(std::nullopt)) held_.push_back(*left);
    while (!held_.empty()) ABSL_RETURN_IF_ERROR(Free());
    return absl::OkStatus();
  }

 private:
  absl::Status Step() {
    const uint64_t choice = program_.Below(32);
    if (held_.empty() || (choice < 13 && held_.size() < kMaxHeld))
      return Allocate();
    std::swap(held_[program_.Below(held_.size())], held_.back());
    if (choice < 23) return Free();
    if (choice < 26) return Resize();
    if (choice == 30) return Check(held_.back(), SIZE_MAX);
    if (choice == 31) return subject_.Disturb(program_);
    const std::optional<Block> other = model_.Swap(held_.back());
    held_.pop_back();
    if (other) held_.push_back(*other);
    return absl::OkStatus();
  }

  size_t Alignment() {
    const int bits = program_.Below(8) == 0
                         ? options_.max_alignment_bits
                         : std::min(options_.max_alignment_bits, 6);
    return size_t{1} << program_.Below(bits + 1);
  }

  absl::Status Allocate() {
    const size_t size = program_.Size(options_.max_size_bits);
    const size_t alignment = Alignment();
    const absl::StatusOr<void*> start = subject_.Allocate(size, alignment);
    if (absl::IsResourceExhausted(start.status())) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(start.status());
    return Adopt({*start, size}, alignment);
  }

  absl::Status Adopt(Block block, size_t alignment) {
    if (block.start == nullptr || block.address() % alignment != 0) {
      return absl::InternalError(
          absl::StrFormat("%p is not aligned to %d", block.start, alignment));
    }
    ABSL_RETURN_IF_ERROR(model_.Add(block));
    block.tag = program_.Below(256);
    if (subject_.touchable()) {
      VisitSamples(block, SIZE_MAX,
                   [](uint8_t& byte, uint8_t value) { byte = value; });
    }
    held_.push_back(block);
    return absl::OkStatus();
  }

  absl::Status Check(const Block& block, size_t limit) const {
    if (!subject_.touchable()) return absl::OkStatus();
    bool intact = true;
    VisitSamples(block, limit,
                 [&](uint8_t byte, uint8_t value) { intact &= byte == value; });
    if (intact) return absl::OkStatus();
    return absl::DataLossError(absl::StrFormat(
        "the block of %d bytes at %p has changed", block.size, block.start));
  }

  absl::StatusOr<Block> Drop() {
    const Block block = held_.back();
    held_.pop_back();
    ABSL_RETURN_IF_ERROR(Check(block, SIZE_MAX));
    model_.Remove(block);
    return block;
  }

  absl::Status Free() {
    ABSL_ASSIGN_OR_RETURN(const Block block, Drop());
    return subject_.Free(block.start, block.size);
  }

  absl::Status Resize() {
    ABSL_ASSIGN_OR_RETURN(const Block old, Drop());
    const size_t size = program_.Size(options_.max_size_bits);
    const size_t alignment = Alignment();
    const absl::StatusOr<void*> start =
        subject_.Resize(old.start, old.size, size, alignment);
    if (absl::IsResourceExhausted(start.status())) {
      ABSL_RETURN_IF_ERROR(Check(old, SIZE_MAX));
      return Adopt(old, 1);
    }
    ABSL_RETURN_IF_ERROR(start.status());
    ABSL_RETURN_IF_ERROR(Check({*start, old.size, old.tag}, size));
    return Adopt({*start, size}, alignment);
  }

  StressSubject& subject_;
  Model& model_;
  Program& program_;
  const StressOptions& options_;
  std::vector<Block> held_;
};

absl::Status RunRound(SubjectFactory make, uint64_t seed,
                      const StressOptions& options) {
  Faults faults;
  const std::unique_ptr<StressSubject> subject = make(faults);
  faults.set_period(seed % 2 == 0 ? 0 : kFaultPeriod);
  Model model(seed % 4 < 2 || !subject->touchable());
  std::vector<absl::Status> results(options.threads);
  std::vector<std::jthread> threads;
  threads.reserve(options.threads);
  for (int i = 0; i < options.threads; ++i) {
    threads.emplace_back([&, i] {
      Program program(seed * options.threads + i, options.steps);
      results[i] = Worker(*subject, model, program, options).Run();
    });
  }
  threads.clear();
  for (const absl::Status& result : results) ABSL_RETURN_IF_ERROR(result);
  faults.set_period(0);
  return subject->CheckEmpty();
}

absl::StatusOr<uint32_t> NumberFromEnvironment(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  uint32_t value = 0;
  if (text == nullptr || absl::SimpleAtoi(text, &value)) return value;
  return absl::InvalidArgumentError(
      absl::StrCat(name, " is not a whole number"));
}

}  // namespace

bool Faults::Next() {
  // Relaxed, so that asking does not order the threads.
  const uint64_t period = period_.load(std::memory_order_relaxed);
  const uint64_t call = calls_.fetch_add(1, std::memory_order_relaxed) + 1;
  return period != 0 && (call * call * 0x9e3779b97f4a7c15 >> 40) % period == 0;
}

absl::Status StressRounds(
    int rounds, absl::FunctionRef<absl::Status(uint64_t seed)> round) {
  ABSL_ASSIGN_OR_RETURN(const uint32_t first,
                        NumberFromEnvironment("TENSORSTOW_STRESS_SEED"));
  ABSL_ASSIGN_OR_RETURN(const uint32_t seconds,
                        NumberFromEnvironment("TENSORSTOW_STRESS_SECONDS"));
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  for (uint64_t seed = first;
       seed - first < rounds || std::chrono::steady_clock::now() < end;
       ++seed) {
    const absl::Status status = round(seed);
    if (status.ok()) continue;
    return {status.code(), absl::StrCat("seed ", seed, ": ", status.message())};
  }
  return absl::OkStatus();
}

absl::Status Stress(SubjectFactory make, const StressOptions& options) {
  return StressRounds(options.rounds, [&](uint64_t seed) {
    return RunRound(make, seed, options);
  });
}

absl::Status RunProgram(SubjectFactory make, Program& program,
                        const StressOptions& options) {
  Faults faults;
  const std::unique_ptr<StressSubject> subject = make(faults);
  faults.set_period(program.Below(kFaultPeriod + 1));
  Model model(/*shadowed=*/true);
  ABSL_RETURN_IF_ERROR(Worker(*subject, model, program, options).Run());
  faults.set_period(0);
  return subject->CheckEmpty();
}

}  // namespace tensorstow
