// Usage: example MODEL.onnx [NAME=N...]
// Runs a model on ONNX Runtime's arena and on Tensorstow, and compares the
// outputs bit for bit. NAME=N sets a dimension, which is otherwise 1.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <exception>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "tensorstow.h"
#include "tensorstow/onnxruntime_allocator.h"

namespace {

// Floats are random, and integers are 1.
Ort::Value MakeInput(const Ort::ConstTensorTypeAndShapeInfo& type) {
  std::vector<int64_t> shape = type.GetShape();
  std::replace(shape.begin(), shape.end(), -1, 1);
  Ort::Value value =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(),
                               shape.size(), type.GetElementType());
  const size_t count = value.GetTensorTypeAndShapeInfo().GetElementCount();
  if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) {
    std::minstd_rand random(count);
    std::generate_n(value.GetTensorMutableData<float>(), count,
                    [&] { return std::generate_canonical<float, 24>(random); });
  } else if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64) {
    std::fill_n(value.GetTensorMutableData<int64_t>(), count, 1);
  } else {
    throw std::runtime_error("This example makes only float and int64 inputs");
  }
  return value;
}

std::vector<Ort::Value> Run(Ort::Session& session) {
  Ort::IoBinding binding(session);
  const std::vector<std::string> inputs = session.GetInputNames();
  for (size_t i = 0; i < inputs.size(); ++i) {
    binding.BindInput(
        inputs[i].c_str(),
        MakeInput(session.GetInputTypeInfo(i).GetTensorTypeAndShapeInfo()));
  }
  for (const std::string& name : session.GetOutputNames()) {
    binding.BindOutput(
        name.c_str(),
        Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
  }
  session.Run(Ort::RunOptions(), binding);
  return binding.GetOutputValues();
}

bool SameBits(const Ort::Value& a, const Ort::Value& b) {
  return a.GetTensorSizeInBytes() == b.GetTensorSizeInBytes() &&
         std::memcmp(a.GetTensorRawData(), b.GetTensorRawData(),
                     a.GetTensorSizeInBytes()) == 0;
}

bool Compare(const char* model, const std::vector<std::string>& dims) {
  // Declared first, so that it outlives all that draws on it.
  tensorstow::OnnxRuntimeAllocator allocator(Ort::GetApi());
  const Ort::Env env;
  allocator.Register(env);

  Ort::SessionOptions options;
  for (const std::string& dim : dims) {
    const size_t equals = dim.find('=');
    if (equals == std::string::npos) {
      throw std::runtime_error("Expected NAME=N, not " + dim);
    }
    options.AddFreeDimensionOverrideByName(dim.substr(0, equals).c_str(),
                                           std::stoll(dim.substr(equals + 1)));
  }
  Ort::Session plain(env, model, options);
  allocator.Configure(options);
  Ort::Session pooled(env, model, options);

  const bool same = std::ranges::equal(Run(plain), Run(pooled), SameBits);
  ts_pool_stats stats = {};
  ts_pool_get_stats(allocator.pool(), &stats);
  std::cout << "outputs: " << (same ? "identical" : "different")
            << "\nallocations: " << stats.allocations
            << "\npeak live bytes: " << stats.peak_live_bytes
            << "\npeak reserved bytes: " << stats.peak_reserved_bytes << "\n";
  return same;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::runtime_error("Usage: example MODEL [NAME=N...]");
    return Compare(argv[1], {argv + 2, argv + argc}) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
