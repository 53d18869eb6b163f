// A library that loads as a driver does, for the loader's test. It has no
// device, and STUB_DRIVER_LACKS names a function that it leaves out.

#include <cuda.h>

#include <cstdlib>
#include <string_view>

namespace {

CUresult Init(unsigned) { return CUDA_ERROR_NO_DEVICE; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, concurrency-mt-unsafe)
CUresult cuGetErrorName(CUresult, const char** pStr) {
  *pStr = "CUDA_ERROR_NO_DEVICE";
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* symbol, void** function, int version,
                          cuuint64_t flags, CUdriverProcAddressQueryResult*) {
  if (version > 12000 || flags != CU_GET_PROC_ADDRESS_LEGACY_STREAM) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const char* lacking = std::getenv("STUB_DRIVER_LACKS");
  *function = lacking != nullptr && std::string_view(lacking) == symbol
                  ? nullptr
                  : reinterpret_cast<void*>(Init);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, concurrency-mt-unsafe)
