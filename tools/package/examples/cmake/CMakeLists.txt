cmake_minimum_required(VERSION 4.4)
project(example C CXX)

find_package(tensorstow REQUIRED)

add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE tensorstow::tensorstow)

add_executable(plan_buffers ../bazel/plan_buffers.cc)
target_link_libraries(plan_buffers PRIVATE tensorstow::cxx)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  add_executable(use_runtime ../bazel/use_runtime.cc)
  target_link_libraries(use_runtime PRIVATE tensorstow::cxx)
endif()

if(MODEL)
  add_custom_target(plan_model ALL
    tensorstow::command plan "${MODEL}" --dim batch=8 --output plan.json VERBATIM)
endif()
