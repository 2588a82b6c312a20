add_library(api STATIC
  actor_census.cpp archives.cpp listing.cpp multipart.cpp node_client.cpp other_nodes.cpp patch.cpp
  pruner.cpp request.cpp resources.cpp selector.cpp service.cpp signed_upload.cpp
  admin/activity.cpp admin/actors.cpp admin/console.cpp admin/exposition.cpp admin/functions.cpp
  admin/logs.cpp admin/metrics.cpp admin/nodes.cpp admin/paging.cpp admin/paths.cpp
  admin/routes.cpp admin/triggers.cpp)
target_link_libraries(api PUBLIC messages net PRIVATE PkgConfig::re2 spdlog::spdlog)

file(GLOB console_files CONFIGURE_DEPENDS console/*.html console/*.css console/*.js console/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${console_files})
foreach(path IN LISTS console_files)
  file(READ ${path} text)
  cmake_path(GET path FILENAME name)
  string(APPEND console_entries "{\"${name}\", R\"console(${text})console\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/api/console.inc
  CONTENT "@console_entries@" @ONLY)
set_property(SOURCE admin/console.cpp PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
