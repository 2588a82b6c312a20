add_library(messages STATIC
  build_info.cpp builds.cpp conditions.cpp digest.cpp failure.cpp field.cpp
  fission_signature.cpp json.cpp
  names.cpp path_template.cpp quantity.cpp resources.cpp text.cpp time.cpp variables.cpp
  protocols/common.cpp
  specs/canary.cpp specs/cors.cpp specs/environment.cpp specs/event_trigger.cpp specs/file_set.cpp
  specs/function.cpp specs/ingress.cpp specs/package.cpp specs/pod.cpp specs/trigger.cpp
  specs/worker.cpp
  triggers/brokers.cpp triggers/cron.cpp triggers/schedule.cpp)
target_link_libraries(messages
  PUBLIC CAF::core Boost::json cctz
  PRIVATE simdjson::simdjson OpenSSL::Crypto PkgConfig::nettle PkgConfig::re2)

optimize_for_speed(digest.cpp path_template.cpp text.cpp)

function(read_commit format variable)
  execute_process(COMMAND git log -1 --format=${format} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE value OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${value}" PARENT_SCOPE)
endfunction()
read_commit(%h commit)
read_commit(%cI commit_date)
set_property(SOURCE build_info.cpp PROPERTY COMPILE_DEFINITIONS
  TROUPE_VERSION="v${PROJECT_VERSION}" TROUPE_COMMIT="${commit}" TROUPE_COMMIT_DATE="${commit_date}")
