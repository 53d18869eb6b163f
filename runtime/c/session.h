// Sessions, variables and checkpoints in the C API. docs/variables.md and
// docs/checkpoints.md say how they behave.

#ifndef TENSORSTOW_RUNTIME_C_SESSION_H_
#define TENSORSTOW_RUNTIME_C_SESSION_H_

#include "tensorstow/runtime/c/base.h"
#include "tensorstow/runtime/c/plan.h"
#include "tensorstow/runtime/c/pool.h"

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C.
TS_BEGIN_C

// Handles, which keep what they name alive. Release each one that you are
// given.
typedef struct ts_session ts_session;
typedef struct ts_variable ts_variable;

typedef struct ts_session_options {
  int64_t job_id;
  // Zero means no limit beside the device's.
  uint64_t variable_budget;
  uint64_t graph_budget;
} ts_session_options;

// `id` is not negative, and `options` may be null.
TS_API ts_status ts_session_create(ts_runtime* runtime, int64_t id, int device,
                                   const ts_session_options* options,
                                   ts_session** session);
TS_API ts_status ts_session_find(ts_runtime* runtime, int64_t id,
                                 ts_session** session);
// Frees its variables, but for those that handles and graphs hold.
TS_API ts_status ts_session_remove(ts_runtime* runtime, int64_t id);
// The session stays in its runtime until it is removed.
TS_API void ts_session_release(ts_session* session);
// Either result may be null.
TS_API ts_status ts_session_budgets(ts_session* session, ts_budget* variables,
                                    ts_budget* graphs);

typedef struct ts_descriptor {
  const char* type;  // As safetensors spells it: "F32", "BF16", "I64".
  int rank;
  const int64_t* shape;
  // "NCHW", "NHWC", "NCHW8c", "NCHW16c", or "plain", which null means too.
  const char* layout;
} ts_descriptor;

// Calls that give a variable take null in place of `variable`.

// Gives the name this form, and frees any other. A new one is zeroed.
TS_API ts_status ts_variable_assign(ts_session* session, const char* name,
                                    const ts_descriptor* descriptor,
                                    ts_memory memory, ts_variable** variable);
// The same, with a logical address but no memory yet.
TS_API ts_status ts_variable_declare(ts_session* session, const char* name,
                                     const ts_descriptor* descriptor,
                                     ts_memory memory,
                                     uint64_t* logical_address);

// The caller's memory. If the bind succeeds and `release` is not null, that is
// called once, on any thread, when nothing uses the memory any more.
typedef struct ts_borrowed {
  void* data;
  uint64_t size;
  void (*release)(void* context);
  void* context;
} ts_borrowed;

TS_API ts_status ts_variable_bind(ts_session* session, const char* name,
                                  const ts_descriptor* descriptor,
                                  ts_memory memory, const ts_borrowed* borrowed,
                                  ts_variable** variable);
// TS_NOT_FOUND if there is none.
TS_API ts_status ts_variable_find(ts_session* session, const char* name,
                                  ts_variable** variable);
// Handles to it stay valid, and keep its bytes.
TS_API ts_status ts_variable_free(ts_session* session, const char* name);
// Gives the same bytes another shape or layout.
TS_API ts_status ts_variable_relabel(ts_session* session, const char* name,
                                     const ts_descriptor* descriptor,
                                     ts_variable** variable);

// Steps are taken in this order, and a null one is left out.
typedef struct ts_conversion {
  const int64_t* axes;  // Transposes. It has the variable's rank.
  const char* layout;
  const char* type;
} ts_conversion;

// Converts the stored bytes, once. Reads, writes and checkpoints keep the
// original form.
TS_API ts_status ts_variable_convert(ts_session* session, const char* name,
                                     const ts_conversion* conversion,
                                     ts_variable** variable);
// Fills `name` with `source` cast to `type`, the first time only.
TS_API ts_status ts_variable_derive(ts_session* session, const char* name,
                                    const char* source, const char* type,
                                    ts_variable** variable);

// Gives another handle to the same variable.
TS_API ts_status ts_variable_retain(const ts_variable* variable,
                                    ts_variable** copy);
TS_API void ts_variable_release(ts_variable* variable);

// The variables, in order of name. Releasing the list releases its handles.
TS_API ts_status ts_session_list(ts_session* session, ts_variable*** variables,
                                 size_t* count);
TS_API void ts_variable_list_release(ts_variable** variables, size_t count);

// Its pointers last as long as the handle.
typedef struct ts_variable_info {
  const char* name;
  size_t name_size;  // A checkpoint's names may have zeros in them.
  ts_descriptor stored;
  ts_descriptor original;
  uint64_t size;
  uint64_t original_size;
  ts_memory memory;
  bool has_memory;
  bool host_accessible;
  void* data;  // Null if it has no memory, or no bytes.
  uint64_t logical_address;
} ts_variable_info;

TS_API ts_status ts_variable_describe(const ts_variable* variable,
                                      ts_variable_info* info);
// These copy the whole value, in its original form, to or from the host.
TS_API ts_status ts_variable_read(const ts_variable* variable, void* to,
                                  size_t size);
TS_API ts_status ts_variable_write(const ts_variable* variable,
                                   const void* from, size_t size);
// Fails unless all `size` bytes lie in one variable that has memory.
TS_API ts_status ts_session_translate(ts_session* session,
                                      uint64_t logical_address, uint64_t size,
                                      void** address);

typedef struct ts_metadata {
  const char* key;
  const char* value;
} ts_metadata;

typedef struct ts_checkpoint_info {
  size_t tensors;
  uint64_t bytes;
  int files;
  size_t metadata_count;
  const ts_metadata* metadata;
} ts_checkpoint_info;

typedef struct ts_load_options {
  ts_memory memory;               // Of new variables.
  const ts_interrupt* interrupt;  // Gives TS_CANCELLED. May be null.
} ts_load_options;

typedef struct ts_save_options {
  const char* const* names;  // Null means all variables.
  size_t name_count;
  const ts_metadata* metadata;
  size_t metadata_count;
  uint64_t max_shard_bytes;  // For a folder or an index. Zero means 5 GB.
  const ts_interrupt* interrupt;
} ts_save_options;

// `path` is a safetensors file, an index or a folder. `options` and `info` may
// be null.
TS_API ts_status ts_checkpoint_load(ts_session* session, const char* path,
                                    const ts_load_options* options,
                                    ts_checkpoint_info** info);
TS_API ts_status ts_checkpoint_save(ts_session* session, const char* path,
                                    const ts_save_options* options,
                                    ts_checkpoint_info** info);
TS_API void ts_checkpoint_info_release(ts_checkpoint_info* info);

TS_END_C
// NOLINTEND(modernize-use-using,readability-identifier-naming)

#endif  // TENSORSTOW_RUNTIME_C_SESSION_H_
