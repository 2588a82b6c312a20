#pragma once

#include "actors/supervisor/supervisor.hpp"
#include "api/context.hpp"
#include "ledger/backend.hpp"
#include "local/data_dir.hpp"
#include "local/launcher/reaper.hpp"
#include "net/io/open_sockets.hpp"
#include "net/sites/site_loader.hpp"
#include "node/settings.hpp"

namespace troupe::node {

/// All that differs between a node on one machine and a node of a cluster.
struct seams {
  actors::node_plan plan;
  api::api_config api;
  std::shared_ptr<net::open_sockets> load_connections = std::make_shared<net::open_sockets>();
  net::site_loader::unpacker unpack_site = {};
  std::optional<ledger::backend> ledger = {};
};

// Each throws if a node could not work.
[[nodiscard]] seams on_one_machine(const node_settings& settings, const local::data_dir& data,
                                   const local::reaper& reaper, const std::string& function_url);
[[nodiscard]] seams on_a_cluster(const node_settings& settings, const local::data_dir& data,
                                 const std::string& admin_url);

} // namespace troupe::node
