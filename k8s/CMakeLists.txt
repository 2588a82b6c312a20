add_folder_library(k8s)
target_link_libraries(k8s
  PUBLIC messages net workers
  PRIVATE PkgConfig::re2 simdjson::simdjson spdlog::spdlog yaml-cpp)
# GCC 12 warns of its own std::stop_source when it optimizes for size.
set_source_files_properties(sidecar/sidecar.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
