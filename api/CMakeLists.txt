add_library(api STATIC
  admin.cpp archives.cpp listing.cpp logs.cpp multipart.cpp node_client.cpp other_nodes.cpp
  patch.cpp pruner.cpp request.cpp resources.cpp selector.cpp service.cpp signed_upload.cpp)
target_link_libraries(api PUBLIC messages net PRIVATE PkgConfig::re2 spdlog::spdlog)
