add_folder_library(workers)
target_link_libraries(workers PUBLIC messages net
  PRIVATE LibArchive::LibArchive PkgConfig::re2 spdlog::spdlog)

# The stock images that each runtime stands for, from its descriptor.
file(GLOB descriptors CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtimes/*/descriptor.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${descriptors})
foreach(descriptor IN LISTS descriptors)
  cmake_path(GET descriptor PARENT_PATH folder)
  cmake_path(GET folder FILENAME runtime)
  file(READ ${descriptor} text)
  string(JSON images GET "${text}" images)
  string(REGEX MATCHALL "[a-z0-9-]+" stems "${images}")
  foreach(stem IN LISTS stems)
    string(APPEND rows "{\"${stem}-\", \"${runtime}\"},\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/workers/runtimes.inc CONTENT "@rows@" @ONLY)
set_property(SOURCE images.cpp PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
