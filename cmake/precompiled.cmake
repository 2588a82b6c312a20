# Most files spend half their time on the same headers, so those are compiled once. clang-tidy reads
# each file without them, and so still finds a missing include.
set(common_headers
  <algorithm> <atomic> <chrono> <filesystem> <functional> <list> <map> <mutex> <optional> <set>
  <thread> <variant>
  <boost/json/array.hpp> <boost/json/object.hpp> <boost/json/serialize.hpp> <boost/json/value.hpp>
  <caf/actor_system.hpp> <caf/send.hpp> <caf/stateful_actor.hpp> <caf/typed_event_based_actor.hpp>
  <spdlog/spdlog.h>)

# Clang's precompiled header holds the clone's path, and so do the flags that CMake would use it
# with. For clones to share results, ccache is given a digest of the headers' text in its place.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -include-pch <PCH_FILE>)
  list(TRANSFORM common_headers REPLACE "<(.*)>" "--include=\\1" OUTPUT_VARIABLE includes)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -E -P -dD ${includes} -x c++ /dev/null
    OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(SHA256 headers_digest "${text}")
endif()

# The targets must agree on every flag and macro that these headers look at.
function(share_common_headers owner)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${owner} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_precompile_headers(${owner} PRIVATE ${common_headers})
  if(headers_digest)
    file(CONFIGURE OUTPUT CMakeFiles/${owner}.dir/cmake_pch.hxx.pch.sum CONTENT ${headers_digest})
  endif()
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endforeach()
  foreach(target IN LISTS ARGV)
    target_compile_options(${target} PRIVATE -pthread)
    target_link_libraries(${target} PRIVATE Boost::json spdlog::spdlog)
  endforeach()
endfunction()
