#include "python/core/calls.h"

#include <unistd.h>

#include <chrono>
#include <future>
#include <string>

namespace tensorstow::python {
namespace {

constexpr std::chrono::milliseconds kSignalPeriod(20);

PyObject* ExceptionFor(ts_status status, PyObject* not_found) {
  switch (status) {
    case TS_INVALID_ARGUMENT:
    case TS_ALREADY_EXISTS:
    case TS_OUT_OF_RANGE:
    case TS_DATA_LOSS:
      return PyExc_ValueError;
    case TS_NOT_FOUND:
      return not_found;
    case TS_PERMISSION_DENIED:
      return PyExc_PermissionError;
    case TS_OUT_OF_MEMORY:
      return PyExc_MemoryError;
    case TS_UNIMPLEMENTED:
      return PyExc_NotImplementedError;
    default:
      return PyExc_RuntimeError;
  }
}

// PyErr_Format replaces the bytes of a file's name that are not UTF-8.
void SetError(ts_status status, const char* message, PyObject* not_found) {
  PyErr_Format(ExceptionFor(status, not_found), "%s", message);
}

}  // namespace

void Check(ts_status status, PyObject* not_found) {
  if (status == TS_OK) return;
  SetError(status, ts_last_error(), not_found);
  throw nb::python_error();
}

bool CheckQuietly(ts_status status) noexcept {
  if (status == TS_OK) return true;
  const nb::error_scope pending;
  SetError(status, ts_last_error(), PyExc_LookupError);
  PyErr_WriteUnraisable(nullptr);
  return false;
}

// Before 3.14, Python ends such a thread by unwinding it, which would abort.
void RestoreThread(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    for (;;) pause();
  }
}

void RunInterruptibly(const std::function<ts_status(const ts_interrupt*)>& call,
                      PyObject* not_found) {
  ts_interrupt* interrupt = nullptr;
  Check(ts_interrupt_create(&interrupt));
  const std::shared_ptr<ts_interrupt> owner(interrupt, ts_interrupt_destroy);
  std::string message;
  std::future<ts_status> result = std::async(std::launch::async, [&] {
    const ts_status status = call(interrupt);
    if (status != TS_OK) message = ts_last_error();
    return status;
  });
  const auto wait = [&] {
    const bool done =
        result.wait_for(kSignalPeriod) == std::future_status::ready;
    return done ? TS_OK : TS_UNAVAILABLE;
  };
  while (Unlocked(wait) != TS_OK) {
    if (PyErr_CheckSignals() == 0) continue;
    ts_interrupt_raise(interrupt);
    while (Unlocked(wait) != TS_OK) continue;
    throw nb::python_error();
  }
  if (const ts_status status = result.get(); status != TS_OK) {
    SetError(status, message.c_str(), not_found);
    throw nb::python_error();
  }
}

}  // namespace tensorstow::python
