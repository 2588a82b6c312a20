cmake_minimum_required(VERSION 3.25)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/precompiled.cmake)

# Each folder is a library that links only what it may use.
add_subdirectory(base)
add_subdirectory(resources)
add_subdirectory(messages)
add_subdirectory(dispatch)
add_subdirectory(actors)
add_subdirectory(net)
add_subdirectory(workers)
add_subdirectory(local)
add_subdirectory(k8s)
add_subdirectory(ledger)
add_subdirectory(turns)
add_subdirectory(api)
add_subdirectory(node)
add_subdirectory(cli)

include(cmake/package.cmake)

enable_testing()
add_subdirectory(tests)

share_common_headers(headers
  base resources messages dispatch actors net workers local k8s ledger turns api node cli troupe troupe-fuzz
  troupe-simulation troupe-plain-load troupe-static-backend)
share_common_headers(test-headers troupe-tests)
target_compile_options(test-headers PRIVATE -O0 -U_FORTIFY_SOURCE)
if(TARGET troupe-thread-tests)
  share_common_headers(thread-test-headers troupe-thread-tests)
  target_compile_options(thread-test-headers PRIVATE ${thread_sanitizer})
endif()
