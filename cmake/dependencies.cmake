find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(LibArchive REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle)
pkg_check_modules(nats REQUIRED IMPORTED_TARGET libnats)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)

# Debian's cctz ships no package file.
find_library(CCTZ_LIBRARY cctz REQUIRED)
add_library(cctz INTERFACE IMPORTED)
target_link_libraries(cctz INTERFACE ${CCTZ_LIBRARY})

# Static, since only a few of its functions are needed, and a shared library costs a node more.
find_library(URING_LIBRARY liburing.a REQUIRED)
add_library(uring INTERFACE IMPORTED)
target_link_libraries(uring INTERFACE ${URING_LIBRARY})

# CAF 0.17 ships no package file either.
foreach(part IN ITEMS core io openssl)
  find_library(CAF_${part}_LIBRARY caf_${part} REQUIRED)
  add_library(CAF::${part} INTERFACE IMPORTED)
  target_link_libraries(CAF::${part} INTERFACE ${CAF_${part}_LIBRARY} Threads::Threads)
endforeach()
