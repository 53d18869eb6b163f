// Sorts with Thrust and sums with CUB, in memory from a CudaPool. Without a GPU
// it exits with 77, which test runners read as "skipped".

#include <thrust/execution_policy.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <cub/device/device_reduce.cuh>
#include <iostream>

#include "tensorstow/pool/cuda/cccl_resource.h"

// Thrust takes its temporary storage from an allocator of bytes.
struct Scratch {
  using value_type = char;

  char* allocate(size_t bytes) {
    return static_cast<char*>(resource.allocate_async(bytes, 256, stream));
  }
  void deallocate(char* block, size_t bytes) {
    resource.deallocate_async(block, bytes, 256, stream);
  }

  cuda::mr::async_resource_ref<cuda::mr::device_accessible> resource;
  cudaStream_t stream;
};

int main() {
  cudaStream_t stream = nullptr;
  if (cudaStreamCreate(&stream) != cudaSuccess) {
    std::cerr << "this example needs a GPU, and a driver for CUDA 13\n";
    return 77;
  }
  auto resource = tensorstow::CcclResource::ForDevice(0);
  Scratch scratch = {resource, stream};

  constexpr int kCount = 1 << 20;
  constexpr size_t kBytes = (kCount + 1) * sizeof(int);
  int* values = reinterpret_cast<int*>(scratch.allocate(kBytes));
  int* sum = values + kCount;
  const auto policy = thrust::cuda::par_nosync(scratch).on(stream);
  thrust::sequence(policy, values, sum, kCount, -1);
  thrust::sort(policy, values, sum);

  size_t bytes = 0;
  cub::DeviceReduce::Sum(nullptr, bytes, values, sum, 100, stream);
  char* storage = scratch.allocate(bytes);
  cub::DeviceReduce::Sum(storage, bytes, values, sum, 100, stream);
  scratch.deallocate(storage, bytes);

  int result = 0;
  cudaMemcpyAsync(&result, sum, sizeof(int), cudaMemcpyDeviceToHost, stream);
  scratch.deallocate(reinterpret_cast<char*>(values), kBytes);
  cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  std::cout << "the 100 smallest values sum to " << result << "\n";
  return result == 5050 ? 0 : 1;
}
