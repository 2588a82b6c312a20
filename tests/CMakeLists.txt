# `scripts/test` builds the target `ci`. With --all it builds everything, and adds the tests of the
# configuration `extended`.
add_custom_target(ci DEPENDS troupe troupe-simulation)
set(extended CONFIGURATIONS extended)
if(TROUPE_SANITIZE)
  add_dependencies(ci troupe-tests troupe-fuzz)
else()
  add_dependencies(ci troupe-thread-tests troupe-plain-load troupe-static-backend)
  # For the suites that find more under the sanitizers, so that CI compiles them once.
  set(extended_unless_sanitized ${extended})
endif()

# Each file of unit/ but these two is a suite.
file(GLOB suite_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*.cpp)
list(REMOVE_ITEM suite_sources unit/main.cpp unit/samples.cpp)
list(TRANSFORM suite_sources REPLACE "unit/(.+)[.]cpp" "\\1" OUTPUT_VARIABLE suites)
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
  # CAF's filter is an unanchored expression, but under Clang a name. Matching nothing succeeds.
  set(filter ${suite})
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    set(filter "^${suite}$")
  endif()
  set(wrapper "")
  if(suite MATCHES ^ledger)
    set(wrapper ${CMAKE_CURRENT_SOURCE_DIR}/unit/with-postgres)
  endif()
  add_test(NAME unit.${suite}
    COMMAND ${wrapper} $<TARGET_FILE:troupe-tests> -n -v4 -s ${filter} ${extended_unless_sanitized})
  set_tests_properties(unit.${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "tests: +0\n" TIMEOUT 120)
endforeach()

add_subdirectory(bench)
add_subdirectory(fuzz)
if(NOT TROUPE_SANITIZE)
  add_subdirectory(threads)
endif()

add_executable(troupe-simulation
  simulation/load.cpp simulation/main.cpp simulation/node.cpp simulation/pool_node.cpp
  simulation/router_node.cpp simulation/stored_calls.cpp simulation/storm.cpp simulation/turns.cpp
 
  simulation/world_nodes.cpp simulation/world_workers.cpp unit/samples.cpp)
target_link_libraries(troupe-simulation PRIVATE actors turns)
add_test(NAME simulation COMMAND troupe-simulation seeds $<IF:$<BOOL:${TROUPE_SANITIZE}>,50,3000>)
if(NOT TROUPE_SANITIZE)
  # Each of these is a rare order of failovers and restarts.
  foreach(seed IN ITEMS 5308 6630 11141 11616 12219 20905 23289)
    add_test(NAME simulation.${seed} COMMAND troupe-simulation seeds 1 ${seed})
  endforeach()
  add_test(NAME simulation.rest COMMAND troupe-simulation seeds 27000 3001 ${extended})
  add_test(NAME simulation.planted COMMAND troupe-simulation planted)
  add_test(NAME simulation.load COMMAND troupe-simulation load 10 1000)
endif()

# `scripts/setup --dev` installs the tools, for both builds, under build/tools.
set(pytest ${PROJECT_SOURCE_DIR}/build/tools/bin/python -m pytest -q -p no:cacheprovider)
# Between them, the two builds cover both.
set(io_backend $<IF:$<BOOL:${TROUPE_SANITIZE}>,epoll,auto>)
set(environment
  TROUPE_BINARY=$<TARGET_FILE:troupe>
  TROUPE_RUNTIMES_DIR=${PROJECT_BINARY_DIR}/runtimes
  TROUPE_TEST_IO_BACKEND=${io_backend})

# Usage: add_pytest(NAME [MARKED EXPRESSION] [LABEL LABEL] ARGUMENT...)
# With MARKED, the tests whose marks do not match become the extended test NAME.rest.
function(add_pytest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MARKED;LABEL" "")
  set(command ${pytest} ${arg_UNPARSED_ARGUMENTS})
  set(tests ${name})
  if(arg_MARKED)
    add_test(NAME ${name} COMMAND ${command} -m ${arg_MARKED})
    add_test(NAME ${name}.rest COMMAND ${command} -m "not (${arg_MARKED})" ${extended})
    list(APPEND tests ${name}.rest)
  else()
    add_test(NAME ${name} COMMAND ${command})
  endif()
  set_tests_properties(${tests} PROPERTIES
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} ENVIRONMENT "${environment}" LABELS "${arg_LABEL}"
    RUN_SERIAL ON TIMEOUT 3000)
endfunction()

# Tests wait for much of their time, so more run at once than there are cores.
if(TROUPE_SANITIZE)
  # UBSan opens a pipe to check an object's type, and reports a fault if it cannot.
  set(impossible tests/e2e/test_proxies.py::test_a_node_that_runs_out_of_descriptors)
  add_pytest(e2e MARKED "sanitize and not extended" -n 5 tests/e2e --deselect ${impossible})
else()
  add_pytest(e2e MARKED "not extended" -n 6 tests/e2e)
  # The runtimes hold no C++, and packages and images hold the release build.
  add_pytest(runtimes MARKED "not extended" -n 3 tests/runtimes)
  add_pytest(package LABEL package --timeout 600 tests/package)
  # These need a lab, as in `tests/cluster/in-lab ctest --preset release --label-regex cluster`.
  add_pytest(cluster.e2e MARKED cluster LABEL cluster -n 6 tests/e2e --cluster)
  add_pytest(cluster MARKED "not extended" LABEL cluster -n 6 tests/cluster)
endif()
