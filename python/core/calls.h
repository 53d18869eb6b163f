// Calling the C API from Python: errors, the GIL and signals.

#ifndef TENSORSTOW_PYTHON_CORE_CALLS_H_
#define TENSORSTOW_PYTHON_CORE_CALLS_H_

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>

#include "tensorstow.h"

namespace tensorstow::python {

namespace nb = nanobind;

// Raises the Python exception for a call that has just failed on this thread.
// TS_NOT_FOUND becomes `not_found`.
void Check(ts_status status, PyObject* not_found = PyExc_LookupError);
// The same for a destructor, through sys.unraisablehook. True if all is well.
bool CheckQuietly(ts_status status) noexcept;

// Takes the GIL back. A daemon thread that outlives the interpreter sleeps here
// until the process ends.
void RestoreThread(PyThreadState* state) noexcept;

// Runs `call`, which must not throw, while other Python threads run.
template <typename Call>
ts_status Unlocked(const Call& call) noexcept {
  PyThreadState* state = PyEval_SaveThread();
  const ts_status status = call();
  RestoreThread(state);
  return status;
}

// Runs and checks a long call, on another thread. If a signal handler raises
// meanwhile, as Ctrl-C's does, that ends the call and is raised here.
void RunInterruptibly(const std::function<ts_status(const ts_interrupt*)>& call,
                      PyObject* not_found = PyExc_LookupError);

// Shares a handle. Releasing one may wait for a device, so the GIL, which the
// last owner must hold, is let go meanwhile.
template <typename Handle, typename Release>
std::shared_ptr<Handle> Own(Handle* handle, Release release) {
  return {handle, [release](Handle* owned) {
            Unlocked([&] {
              release(owned);
              return TS_OK;
            });
          }};
}

}  // namespace tensorstow::python

#endif  // TENSORSTOW_PYTHON_CORE_CALLS_H_
