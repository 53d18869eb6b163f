// Stream-ordered allocation in the C API, for pools of CUDA memory. Any other
// pool gives TS_FAILED_PRECONDITION. docs/cuda.md has the rules.

#ifndef TENSORSTOW_RUNTIME_C_STREAM_H_
#define TENSORSTOW_RUNTIME_C_STREAM_H_

#include "tensorstow/runtime/c/base.h"
#include "tensorstow/runtime/c/pool.h"

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C.
TS_BEGIN_C

// A CUstream or cudaStream_t. Null is the legacy default stream.
typedef struct CUstream_st* ts_cuda_stream;

// A registered stream, which its pool owns. Retire it before it is destroyed.
typedef struct ts_stream ts_stream;

TS_API ts_status ts_stream_register(ts_pool* pool, ts_cuda_stream handle,
                                    ts_stream** stream);
// For a stream of another CUDA device than the pool's.
TS_API ts_status ts_stream_register_on(ts_pool* pool, int device,
                                       ts_cuda_stream handle,
                                       ts_stream** stream);
TS_API ts_status ts_stream_retire(ts_pool* pool, ts_stream* stream);
// The block is ready in the stream's order, and ts_free follows that stream.
TS_API ts_status ts_stream_allocate(ts_pool* pool, ts_stream* stream,
                                    size_t size, void** block);
// Declares that the stream uses the block, up to the time of its free.
TS_API ts_status ts_stream_record(ts_pool* pool, ts_stream* stream,
                                  void* block);

// Slower, but the handle is not used after the call.
TS_API ts_status ts_allocate_async(ts_pool* pool, ts_cuda_stream stream,
                                   size_t size, void** block);
TS_API ts_status ts_free_async(ts_pool* pool, ts_cuda_stream stream,
                               void* block);

// Declares that the work on the stream so far uses the block.
TS_API ts_status ts_record_async(ts_pool* pool, ts_cuda_stream stream,
                                 void* block);
// Waits for all work on the devices that use the pool. Not in a capture.
TS_API ts_status ts_pool_synchronize(ts_pool* pool);

// The memory of one or more CUDA graphs. Keep it while they may be launched.
typedef struct ts_capture_memory ts_capture_memory;

TS_API ts_status ts_capture_memory_create(ts_capture_memory** memory);
TS_API void ts_capture_memory_release(ts_capture_memory* memory);
// Call these before cuStreamBeginCapture and after cuStreamEndCapture.
TS_API ts_status ts_capture_begin(ts_pool* pool, ts_capture_memory* memory,
                                  ts_cuda_stream origin);
TS_API ts_status ts_capture_end(ts_pool* pool, ts_capture_memory* memory);

// True also while a capture has failed, or shuts the stream out.
TS_API ts_status ts_is_capturing(ts_pool* pool, ts_cuda_stream stream,
                                 bool* capturing);
// As ts_allocate_async, from `memory`, in its capture or in none. A registered
// stream's handle counts as that stream. `at` is null, or an address at which
// `memory` has had a block of this size since its first capture.
TS_API ts_status ts_allocate_in(ts_pool* pool, ts_capture_memory* memory,
                                ts_cuda_stream stream, size_t size, void* at,
                                void** block);

// Told of a range, and of whether it is live, or mapped.
typedef void (*ts_range_function)(void* context, void* start, size_t size,
                                  bool flag);

// Visits each live block and each piece of committed memory that is in none, in
// order of address: those of `memory`, or all if that is null.
TS_API ts_status ts_pool_visit(ts_pool* pool, ts_capture_memory* memory,
                               ts_range_function visit, void* context);
// Reports memory just after it is put behind a range, and just before it goes.
// `watch` runs on any thread, and must not call the pool. A pool has at most
// one, which null removes.
TS_API ts_status ts_pool_watch(ts_pool* pool, ts_range_function watch,
                               void* context);

// Gives all physical memory back. Blocks keep their addresses.
TS_API ts_status ts_pool_sleep(ts_pool* pool, bool keep_contents);
// All or nothing.
TS_API ts_status ts_pool_wake(ts_pool* pool);

// Lets another CUDA device read and write all blocks, present and future.
TS_API ts_status ts_pool_add_peer(ts_pool* pool, int peer);

TS_END_C
// NOLINTEND(modernize-use-using,readability-identifier-naming)

#endif  // TENSORSTOW_RUNTIME_C_STREAM_H_
