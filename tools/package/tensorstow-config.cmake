# Defines tensorstow::tensorstow (the C API), tensorstow::cxx (the C++ API) and
# tensorstow::command.
if(CMAKE_VERSION VERSION_LESS 4.4)
  set(tensorstow_FOUND FALSE)
  set(tensorstow_NOT_FOUND_MESSAGE "Tensorstow needs CMake 4.4 or later.")
  return()
endif()
if(TARGET tensorstow::tensorstow)
  return()
endif()

function(_tensorstow_define_targets)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(prefix "${prefix}/../../.." ABSOLUTE)

  add_executable(tensorstow::command IMPORTED)
  set_target_properties(tensorstow::command PROPERTIES IMPORTED_LOCATION "${prefix}/bin/tensorstow")

  add_library(tensorstow::tensorstow SHARED IMPORTED)
  set_target_properties(tensorstow::tensorstow PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libtensorstow.so"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")

  add_library(tensorstow::cxx SHARED IMPORTED)
  set_target_properties(tensorstow::cxx PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libtensorstow_cxx.so"
    INTERFACE_COMPILE_DEFINITIONS TENSORSTOW_PREBUILT
    INTERFACE_COMPILE_FEATURES cxx_std_23)
  target_include_directories(tensorstow::cxx INTERFACE "${prefix}/include"
    "${prefix}/include/tensorstow/abseil_overlay" "${prefix}/include/tensorstow/abseil")
  file(GLOB abseil "${prefix}/lib/tensorstow/ts_absl_*")
  target_link_libraries(tensorstow::cxx INTERFACE
    -Wl,--push-state,--as-needed ${abseil} -Wl,--pop-state -pthread)
  # Only headers that name CUDA's types need these. Nothing of CUDA is linked.
  find_package(CUDAToolkit QUIET)
  if(CUDAToolkit_FOUND)
    target_include_directories(tensorstow::cxx INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
  endif()
endfunction()

_tensorstow_define_targets()
