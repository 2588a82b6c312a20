add_folder_library(api)
target_link_libraries(api PUBLIC ledger messages net turns PRIVATE PkgConfig::re2 spdlog::spdlog)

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
