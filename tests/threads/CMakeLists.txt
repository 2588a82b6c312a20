# The code that threads share is compiled again, with ThreadSanitizer. Actors are left out, since
# it cannot see how the installed CAF orders their messages.
add_executable(troupe-thread-tests ../unit/main.cpp ../unit/samples.cpp proxy.cpp tasks.cpp
  ${PROJECT_SOURCE_DIR}/base/batch_writer.cpp ${PROJECT_SOURCE_DIR}/base/task_group.cpp)
foreach(library IN ITEMS dispatch net)
  get_target_property(sources ${library} SOURCES)
  list(FILTER sources EXCLUDE REGEX "^(auth|blocking|brokers|http|links|traces)/")
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/${library}/)
  target_sources(troupe-thread-tests PRIVATE ${sources})
endforeach()
target_compile_options(troupe-thread-tests PRIVATE ${thread_sanitizer})
target_link_options(troupe-thread-tests PRIVATE -fsanitize=thread)
target_link_libraries(troupe-thread-tests
  PRIVATE actors net OpenSSL::SSL PkgConfig::nghttp2 spdlog::spdlog uring)

# GCC 12's ThreadSanitizer cannot start with all the address randomization of newer kernels.
set(run setarch --addr-no-randomize $<TARGET_FILE:troupe-thread-tests> -n -v4)
add_test(NAME threads COMMAND ${run} -T planted)
add_test(NAME threads.planted COMMAND ${run} -t planted)
set_tests_properties(threads PROPERTIES FAIL_REGULAR_EXPRESSION "tests: +0\n" TIMEOUT 120)
set_tests_properties(threads.planted PROPERTIES PASS_REGULAR_EXPRESSION "data race")
