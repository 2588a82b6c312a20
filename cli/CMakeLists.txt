add_folder_library(cli EXCEPT main.cpp)
target_link_libraries(cli
  PUBLIC node
  PRIVATE CLI11::CLI11 PkgConfig::re2 spdlog::spdlog yaml-cpp)

# Spec files are read by the CRDs' schemas, so that there is one list of fields.
file(GLOB crds CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/crds/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${crds})
foreach(crd IN LISTS crds)
  file(READ ${crd} text)
  string(APPEND crd_literals "R\"crd(---\n${text})crd\"\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cli/crds.inc CONTENT "@crd_literals@" @ONLY)

set(schema ${PROJECT_SOURCE_DIR}/docs/troupe.schema.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
file(READ ${schema} text)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cli/project_schema.inc
  CONTENT "R\"json(@text@)json\"" @ONLY)
set_property(SOURCE files/schemas.cpp projects/project_file.cpp
  PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

add_executable(troupe main.cpp)
target_link_libraries(troupe PRIVATE cli)

# The script itself notices when nothing has changed.
add_custom_target(runtimes
  COMMAND ${PROJECT_SOURCE_DIR}/runtimes/install ${PROJECT_BINARY_DIR}/runtimes
  COMMENT "Installing the runtimes")
add_dependencies(troupe runtimes)
