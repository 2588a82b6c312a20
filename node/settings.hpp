#pragma once

#include "k8s/installation.hpp"
#include "k8s/launcher/pod_settings.hpp"
#include "local/acme.hpp"
#include "net/io/io_backend.hpp"
#include "net/io/server_identity.hpp"
#include "net/proxy/settings.hpp"
#include "net/traces/trace_settings.hpp"
#include "workers/log_table.hpp"
#include "workers/zip.hpp"

namespace troupe::node {

struct link_settings {
  fs::path keys;
  std::string listen;
};

struct cluster_settings {
  fs::path kubeconfig;
  std::string context;
  k8s::installation ours; ///< An empty `own_namespace` means the context's.
  k8s::pod_settings pods;
  std::string advertised_url;
  std::string router_service;
  std::string ingress_class;
  json::object worker_policy; ///< The spec of a NetworkPolicy. Empty for none.
  bool serves_objects = true;
  fs::path archives_dir; ///< Empty for the one in the data folder.
};

struct node_settings {
  std::optional<cluster_settings> cluster;
  std::optional<link_settings> links;
  std::string name;
  role_set roles = role_set::all();
  fs::path data_dir;
  fs::path runtimes_dir;
  std::string listen;
  std::string admin_listen;
  std::string ingress_listen;  ///< Empty for none.
  std::string http_listen;     ///< Likewise.
  std::string mcp_listen;      ///< Likewise.
  std::string function_listen; ///< Likewise.
  std::string ledger;          ///< `sqlite`, a PostgreSQL URL, or empty for none.
  fs::path ledger_file;        ///< Empty for the one in the data folder.
  std::string log_level;
  std::string log_format;
  std::string access_log; ///< Empty for none.
  std::string sandbox;    ///< `auto`, `on` or `off`.
  std::vector<fs::path> sandbox_mounts;
  std::size_t cores = 1;
  std::size_t io_threads = 1;
  net::io_backend io_backend = net::io_backend::epoll;
  std::size_t max_starts = 1;
  std::size_t max_workers = 256;

  std::size_t max_builds = 2;
  duration build_timeout = 30min;
  duration prune_after = 1h;
  std::vector<std::string> fission_keys;
  duration drain_delay{};
  duration drain_timeout = 2min;
  duration restart_timeout = 1h;
  workers::log_limits function_logs;
  fs::path secrets_key_file; ///< Empty for the one in the data folder.
  workers::unpack_limits unpacking;
  net::client_limits clients;
  net::router_settings router;
  std::shared_ptr<net::server_identity> public_identity; ///< Null for plain HTTP.
  std::shared_ptr<net::server_identity> admin_identity;
  std::optional<net::auth_settings> auth;
  std::optional<local::acme_settings> acme;
  net::mcp_settings mcp;
  std::optional<net::trace_settings> traces;
  std::string queue_type;
  string_map queue_settings; ///< Empty if the node has no broker of its own.
};

} // namespace troupe::node
