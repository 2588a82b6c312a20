add_folder_library(local)
target_link_libraries(local
  PUBLIC messages net workers
  PRIVATE OpenSSL::Crypto PkgConfig::seccomp spdlog::spdlog)
