add_folder_library(base)
target_link_libraries(base
  PUBLIC Boost::json fmt::fmt Threads::Threads
  PRIVATE Boost::url OpenSSL::Crypto PkgConfig::re2 simdjson::simdjson spdlog::spdlog SQLite::SQLite3)
optimize_for_speed(digest.cpp text.cpp)

function(read_commit format variable)
  execute_process(COMMAND git log -1 --format=${format} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE value OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${value}" PARENT_SCOPE)
endfunction()
read_commit(%h commit)
read_commit(%cI commit_date)
set_property(SOURCE build_info.cpp PROPERTY COMPILE_DEFINITIONS
  TROUPE_VERSION="v${PROJECT_VERSION}" TROUPE_COMMIT="${commit}" TROUPE_COMMIT_DATE="${commit_date}")
