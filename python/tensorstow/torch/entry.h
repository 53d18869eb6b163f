// The functions that Python calls. Each gives null, or says why it failed.

#ifndef TENSORSTOW_PYTHON_TENSORSTOW_TORCH_ENTRY_H_
#define TENSORSTOW_PYTHON_TENSORSTOW_TORCH_ENTRY_H_

#include <c10/util/Exception.h>

#include <exception>
#include <string>

#define TS_TORCH_ENTRY(name) \
  extern "C" __attribute__((visibility("default"))) const char* name()

namespace tensorstow::pytorch {

inline const char* ErrorOf(void (*body)()) noexcept {
  static std::string message;
  try {
    body();
    return nullptr;
  } catch (const c10::Error& error) {
    message = error.what_without_backtrace();
  } catch (const std::exception& error) {
    message = error.what();
  }
  return message.c_str();
}

}  // namespace tensorstow::pytorch

#endif  // TENSORSTOW_PYTHON_TENSORSTOW_TORCH_ENTRY_H_
