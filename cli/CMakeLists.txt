# The commands that talk to a node.
add_library(cli STATIC
  client.cpp command.cpp completion.cpp full_screen.cpp manual.cpp output.cpp parser.cpp
  redactor.cpp target.cpp terminal.cpp
  commands/actors.cpp commands/archive.cpp commands/canary.cpp commands/check.cpp commands/code.cpp
  commands/configuration.cpp commands/console.cpp commands/container.cpp commands/describe.cpp
  commands/dump.cpp commands/environment.cpp commands/function.cpp commands/function_calls.cpp
  commands/function_settings.cpp commands/ingress.cpp commands/nodes.cpp commands/package.cpp
  commands/pods.cpp commands/restore.cpp commands/route.cpp commands/shared.cpp commands/spec.cpp
  commands/support.cpp commands/token.cpp commands/top.cpp commands/triggers.cpp
  commands/version.cpp commands/wait.cpp
  dumps/fission.cpp dumps/legacy.cpp dumps/snapshot.cpp dumps/v1_state.cpp
  files/document.cpp files/env_file.cpp files/path_patterns.cpp files/schemas.cpp
  files/text_file.cpp files/yaml.cpp
  objects/archives.cpp objects/builds.cpp objects/references.cpp objects/rollout.cpp
  specs/apply.cpp specs/commit_label.cpp specs/folder.cpp specs/validation.cpp specs/writer.cpp)
target_link_libraries(cli
  PUBLIC k8s local net
  PRIVATE CLI11::CLI11 PkgConfig::re2 spdlog::spdlog yaml-cpp)

# Spec files are read by the CRDs' schemas, so that there is one list of fields.
file(GLOB crds CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/crds/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${crds})
foreach(crd IN LISTS crds)
  file(READ ${crd} text)
  string(APPEND crd_literals "R\"crd(---\n${text})crd\"\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cli/crds.inc CONTENT "@crd_literals@" @ONLY)
set_property(SOURCE files/schemas.cpp PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

# Those, and the node itself.
add_executable(troupe main.cpp node.cpp node_log.cpp seams.cpp commands/serve.cpp commands/serve_edge.cpp)
target_link_libraries(troupe PRIVATE actors api cli spdlog::spdlog)

# The script itself notices when nothing has changed.
add_custom_target(runtimes
  COMMAND ${PROJECT_SOURCE_DIR}/runtimes/install ${PROJECT_BINARY_DIR}/runtimes
  COMMENT "Installing the runtimes")
add_dependencies(troupe runtimes)
