set(suites
  admission api builds catalog delivery edge figures http kubernetes links mesh node pools resources
  roster route_properties routes schedule scheduler serialization store text triggers)

list(TRANSFORM suites REPLACE ".+" "unit/\\0.cpp" OUTPUT_VARIABLE suite_sources)
add_executable(troupe-tests unit/main.cpp unit/samples.cpp ${suite_sources})
target_link_libraries(troupe-tests PRIVATE actors api cli)
# Tests are run once per build, so compiling them quickly matters more.
target_compile_options(troupe-tests PRIVATE -O0 -U_FORTIFY_SOURCE)

# Two certificates, each its own CA.
foreach(owner IN ITEMS ours theirs)
  set(keys ${CMAKE_CURRENT_BINARY_DIR}/keys/${owner})
  add_custom_command(OUTPUT ${keys}/ca.crt
    COMMAND ${CMAKE_COMMAND} -E make_directory ${keys}
    COMMAND openssl req -x509 -newkey ed25519 -nodes -subj /CN=${owner} -days 3650
      -keyout ${keys}/tls.key -out ${keys}/tls.crt
    COMMAND ${CMAKE_COMMAND} -E copy ${keys}/tls.crt ${keys}/ca.crt)
  target_sources(troupe-tests PRIVATE ${keys}/ca.crt)
endforeach()

foreach(suite IN LISTS suites)
  # CAF's filter is an unanchored expression, and a run that matches nothing succeeds.
  add_test(NAME unit.${suite} COMMAND troupe-tests -n -v4 -s "^${suite}$")
  set_tests_properties(unit.${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "tests: +0\n" TIMEOUT 120)
endforeach()

add_subdirectory(bench)
add_subdirectory(fuzz)
if(NOT TROUPE_SANITIZE)
  add_subdirectory(threads)
endif()

add_executable(troupe-simulation
  simulation/load.cpp simulation/main.cpp simulation/node.cpp simulation/pool_node.cpp
  simulation/router_node.cpp simulation/storm.cpp simulation/world_nodes.cpp
  simulation/world_workers.cpp unit/samples.cpp)
target_link_libraries(troupe-simulation PRIVATE actors)
add_test(NAME simulation COMMAND troupe-simulation seeds $<IF:$<BOOL:${TROUPE_SANITIZE}>,50,3000>)
if(NOT TROUPE_SANITIZE)
  add_test(NAME simulation.planted COMMAND troupe-simulation planted)
  add_test(NAME simulation.load COMMAND troupe-simulation load 10 1000)
endif()

# `scripts/setup --dev` installs the tools, for both builds, under build/tools.
set(pytest ${PROJECT_SOURCE_DIR}/build/tools/bin/python -m pytest -q -p no:cacheprovider)
add_test(NAME e2e COMMAND ${pytest} -n 3 tests/e2e WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
# Between them, the two builds cover both.
set(io_backend $<IF:$<BOOL:${TROUPE_SANITIZE}>,epoll,auto>)
set_tests_properties(e2e PROPERTIES
  ENVIRONMENT "TROUPE_BINARY=$<TARGET_FILE:troupe>;TROUPE_TEST_IO_BACKEND=${io_backend}" TIMEOUT 1500)

# The runtimes hold no C++, so sanitizers would show nothing new, and images hold the release build.
if(NOT TROUPE_SANITIZE)
  add_test(NAME runtimes COMMAND ${pytest} tests/runtimes WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(runtimes PROPERTIES
    ENVIRONMENT TROUPE_RUNTIMES_DIR=${PROJECT_BINARY_DIR}/runtimes TIMEOUT 600)

  add_test(NAME package COMMAND ${pytest} --timeout 600 tests/package
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(package PROPERTIES
    ENVIRONMENT TROUPE_BINARY=$<TARGET_FILE:troupe> LABELS package TIMEOUT 1200)

  # Each has a lab of its own. Tests spend most of their time waiting for pods, so four run at once.
  # pytest's time limit comes first, since CTest's would leave the lab up.
  set(in_lab ${PROJECT_SOURCE_DIR}/tests/cluster/in-lab ${pytest} -n 4 --session-timeout 1200)
  add_test(NAME cluster COMMAND ${in_lab} tests/cluster WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME cluster.e2e COMMAND ${in_lab} tests/e2e --cluster
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(cluster cluster.e2e PROPERTIES
    ENVIRONMENT TROUPE_BINARY=$<TARGET_FILE:troupe> LABELS cluster RUN_SERIAL ON TIMEOUT 2400)
endif()
