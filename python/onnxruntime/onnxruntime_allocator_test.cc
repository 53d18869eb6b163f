#include "tensorstow/onnxruntime_allocator.h"

#include <onnxruntime_cxx_api.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensorstow.h"

namespace tensorstow {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Pair;
using ::testing::ThrowsMessage;

constexpr size_t kMiB = 1 << 20;

auto MakeRuntime(const ts_runtime_options& options) {
  ts_runtime* runtime = nullptr;
  EXPECT_EQ(ts_runtime_create(&options, &runtime), TS_OK);
  return std::unique_ptr<ts_runtime, void (*)(ts_runtime*)>(runtime,
                                                            ts_runtime_destroy);
}

auto Stats(OrtAllocator& allocator) {
  return Ort::UnownedAllocator(&allocator).GetStats().GetKeyValuePairs();
}

TEST(OnnxRuntimeAllocator, ReportsItsBlocksUnderOnnxRuntimesKeys) {
  // With a budget, blocks have no gaps after them even under ASan.
  const auto runtime = MakeRuntime({.host_budget = 8 * kMiB});
  OnnxRuntimeAllocator allocator(Ort::GetApi(), {.runtime = runtime.get()});
  void* weight = allocator.Reserve(&allocator, 2 * kMiB);
  void* tensor = allocator.Alloc(&allocator, kMiB);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor) % 64, 0);
  allocator.Free(&allocator, tensor);
  EXPECT_THAT(
      Stats(allocator),
      IsSupersetOf({Pair("InUse", "2097152"), Pair("MaxInUse", "3145728"),
                    Pair("NumAllocs", "2"), Pair("NumReserves", "1")}));
  allocator.Free(&allocator, weight);
  EXPECT_EQ(allocator.Alloc(&allocator, 0), nullptr);
  EXPECT_EQ(allocator.AllocOnStream, nullptr);
}

TEST(OnnxRuntimeAllocator, NoLimitIsMinusOne) {
  OnnxRuntimeAllocator allocator(Ort::GetApi());
  EXPECT_EQ(Stats(allocator).at("Limit"), "-1");
}

TEST(OnnxRuntimeAllocator, ARefusalBecomesAStatus) {
  const auto runtime = MakeRuntime({.host_budget = 8 * kMiB});
  OnnxRuntimeAllocator allocator(Ort::GetApi(), {.runtime = runtime.get()});
  const int64_t count = 4 * kMiB;
  EXPECT_THAT([&] { Ort::Value::CreateTensor<float>(&allocator, &count, 1); },
              ThrowsMessage<Ort::Exception>(HasSubstr("Tensorstow: ")));
  EXPECT_NO_THROW(Ort::Value::CreateTensor<int8_t>(&allocator, &count, 1));
  EXPECT_THAT(Stats(allocator),
              IsSupersetOf({Pair("Limit", "8388608"), Pair("InUse", "0")}));
}

TEST(OnnxRuntimeAllocator, ReportsAForeignFree) {
  OnnxRuntimeAllocator allocator(Ort::GetApi());
  int foreign = 0;
  testing::internal::CaptureStderr();
  allocator.Free(&allocator, &foreign);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("Tensorstow"));
}

TEST(OnnxRuntimeAllocator, RefusesAMissingDevice) {
  const auto runtime = MakeRuntime({.simulated_devices = 1});
  EXPECT_THROW(OnnxRuntimeAllocator(Ort::GetApi(),
                                    {.runtime = runtime.get(), .device = 1}),
               std::runtime_error);
}

TEST(OnnxRuntimeAllocator, FollowsOnlyTheComputeStream) {
  // Only a CUDA provider makes streams, so here one is its handle's address.
  OrtApi api = Ort::GetApi();
  api.SyncStream_GetHandle = [](OrtSyncStream* stream) noexcept {
    return *reinterpret_cast<void**>(stream);
  };
  void* handle = nullptr;
  auto* stream = reinterpret_cast<OrtSyncStream*>(&handle);
  const auto runtime = MakeRuntime({.simulated_devices = 2});
  OnnxRuntimeAllocator allocator(api, {.runtime = runtime.get(), .device = 1});
  const Ort::ConstMemoryInfo info(allocator.Info(&allocator));
  EXPECT_EQ(info.GetDeviceType(), OrtMemoryInfoDeviceType_GPU);
  EXPECT_EQ(info.GetDeviceId(), 1);

  void* ordered = allocator.AllocOnStream(&allocator, kMiB, stream);
  void* ready = allocator.AllocOnStream(&allocator, kMiB, nullptr);
  EXPECT_EQ(Stats(allocator).at("InUse"), "2097152");
  allocator.Free(&allocator, ordered);
  allocator.Free(&allocator, ready);

  handle = &api;
  EXPECT_THAT([&] { allocator.AllocOnStream(&allocator, kMiB, stream); },
              ThrowsMessage<std::runtime_error>(HasSubstr("compute_stream")));
  EXPECT_EQ(Stats(allocator).at("InUse"), "0");
}

}  // namespace
}  // namespace tensorstow
