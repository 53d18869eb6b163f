// Plans three buffers, and takes their arena from the host's pool.

#include <stdio.h>
#include <string.h>

#include "tensorstow.h"

int main(void) {
  const int64_t lower[] = {0, 1, 2};
  const int64_t upper[] = {2, 3, 4};
  const int64_t size[] = {100, 80, 100};
  const ts_problem problem = {
      .count = 3, .lower = lower, .upper = upper, .size = size};
  int64_t offsets[3];
  ts_plan_summary plan;
  ts_pool* pool = NULL;
  void* arena = NULL;
  if (ts_plan_buffers(&problem, NULL, offsets, &plan) != TS_OK ||
      ts_runtime_pool(ts_runtime_default(), TS_HOST, TS_MEMORY_HOST, &pool) !=
          TS_OK ||
      ts_allocate(pool, (size_t)plan.arena_bytes, 0, &arena) != TS_OK) {
    fprintf(stderr, "%s\n", ts_last_error());
    return 1;
  }
  for (int i = 0; i < 3; ++i) {
    memset((char*)arena + offsets[i], i, (size_t)size[i]);
  }
  printf("arena: %lld bytes\n", (long long)plan.arena_bytes);
  const ts_status freed = ts_free(pool, arena, 0);
  ts_pool_release(pool);
  return freed != TS_OK;
}
