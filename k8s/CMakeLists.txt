add_library(k8s STATIC
  ingress.cpp installation.cpp node_pods.cpp
  agent/agent.cpp agent/build_site.cpp agent/claim.cpp agent/code_transfer.cpp agent/runtime_port.cpp agent/signature.cpp
  client/api_client.cpp client/collection.cpp client/credentials.cpp client/keeper.cpp
  client/kubeconfig.cpp client/port_forward.cpp
  launcher/build.cpp launcher/launcher.cpp launcher/pod_calls.cpp launcher/pod_logs.cpp
  launcher/pod_parts.cpp launcher/pod_settings.cpp launcher/pod_template.cpp launcher/pod_view.cpp
  launcher/roster.cpp
  membership/election.cpp membership/members.cpp membership/membership.cpp
  store/status_book.cpp store/store.cpp
  triggers/feed.cpp triggers/position_maps.cpp)
target_link_libraries(k8s
  PUBLIC messages net workers
  PRIVATE OpenSSL::Crypto PkgConfig::re2 simdjson::simdjson spdlog::spdlog yaml-cpp)
# GCC 12 warns of its own std::stop_source when it optimizes for size.
set_source_files_properties(agent/agent.cpp PROPERTIES COMPILE_OPTIONS -Wno-maybe-uninitialized)
