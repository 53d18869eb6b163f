// The C API's conventions, errors, and the runtime that all else hangs on.
//
// Calls are thread-safe unless they say otherwise, and none throws or aborts.
// A call that fails changes nothing, and leaves its results unset. Text is
// UTF-8 and ends in a zero. A struct of options is valid when it is all zeros.

#ifndef TENSORSTOW_RUNTIME_C_BASE_H_
#define TENSORSTOW_RUNTIME_C_BASE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TS_BEGIN_C extern "C" {
#define TS_END_C }
#else
#define TS_BEGIN_C
#define TS_END_C
#endif

#define TS_API __attribute__((visibility("default")))
#define TS_UNLIMITED UINT64_MAX

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C.
TS_BEGIN_C

// The numbers are those of absl::StatusCode.
typedef enum ts_status {
  TS_OK = 0,
  TS_CANCELLED = 1,
  TS_INVALID_ARGUMENT = 3,
  TS_NOT_FOUND = 5,
  TS_ALREADY_EXISTS = 6,
  TS_PERMISSION_DENIED = 7,
  TS_OUT_OF_MEMORY = 8,  // Or of disk space.
  TS_FAILED_PRECONDITION = 9,
  TS_OUT_OF_RANGE = 11,
  TS_UNIMPLEMENTED = 12,
  TS_INTERNAL = 13,
  TS_UNAVAILABLE = 14,
  TS_DATA_LOSS = 15,
} ts_status;

// Why this thread's latest failed call failed. It lasts until the next does.
TS_API const char* ts_last_error(void);

// Such as "0.1.0".
TS_API const char* ts_version(void);

// Reads "1048576", "512MiB", "1.5GB" or "5*1024*1024".
TS_API ts_status ts_parse_size(const char* text, uint64_t* bytes);

// A device is this, or a CUDA ordinal.
enum { TS_HOST = -1 };

// Devices with their budgets and pools, and sessions.
typedef struct ts_runtime ts_runtime;

typedef struct ts_runtime_options {
  // Zero means no limit. Pinned memory counts against the host's budget.
  uint64_t host_budget;
  uint64_t device_budget;  // Of each CUDA device.
  // If not zero, this many simulated devices stand in for the machine's.
  int simulated_devices;
} ts_runtime_options;

// `options` may be null. No device is opened before its first use.
TS_API ts_status ts_runtime_create(const ts_runtime_options* options,
                                   ts_runtime** runtime);
// The runtime that all frameworks in this process share. It is never destroyed.
TS_API ts_runtime* ts_runtime_default(void);
// Memory goes back once every pool, session, variable and graph that came from
// the runtime has been released too; until then those stay usable. As with
// every destroy and release, null is ignored.
TS_API void ts_runtime_destroy(ts_runtime* runtime);

// Zero, and no error, on a machine with no CUDA driver.
TS_API ts_status ts_runtime_device_count(ts_runtime* runtime, int* count);

typedef struct ts_budget {
  uint64_t limit;  // Or TS_UNLIMITED.
  uint64_t used;   // Committed by all pools, variables and graphs.
  uint64_t peak;
} ts_budget;

TS_API ts_status ts_runtime_budget(ts_runtime* runtime, int device,
                                   ts_budget* budget);
// Gives back free memory as needed. TS_OUT_OF_MEMORY if more stays in use.
TS_API ts_status ts_runtime_set_budget(ts_runtime* runtime, int device,
                                       uint64_t limit);
// Returns the free memory of the devices' own pools. `bytes` may be null.
TS_API ts_status ts_runtime_trim(ts_runtime* runtime, uint64_t* bytes);

TS_END_C
// NOLINTEND(modernize-use-using,readability-identifier-naming)

#endif  // TENSORSTOW_RUNTIME_C_BASE_H_
