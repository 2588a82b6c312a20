#include "cli/seams.hpp"

#include "k8s/ingress.hpp"
#include "k8s/launcher/launcher.hpp"
#include "k8s/membership/membership.hpp"
#include "k8s/store/store.hpp"
#include "k8s/triggers/feed.hpp"
#include "k8s/triggers/position_maps.hpp"
#include "local/launcher/launcher.hpp"
#include "local/launcher/runtimes.hpp"
#include "local/store/object_store.hpp"
#include "local/store/position_file.hpp"
#include "local/store/store.hpp"
#include "messages/build_info.hpp"
#include "messages/digest.hpp"
#include "workers/runtime_protocol.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace troupe::cli {

namespace {

std::optional<local::sandbox> make_sandbox(const node_settings& settings,
                                           const fs::path& data_root) {
  std::string reason = "--sandbox is off";
  try {
    std::vector<fs::path> hidden{data_root};
    if (const auto* home = std::getenv("HOME"); home != nullptr && fs::exists(home))
      hidden.push_back(fs::canonical(home));
    if (settings.sandbox != "off")
      return local::sandbox{settings.sandbox_mounts, hidden};
  } catch (const error& problem) {
    if (settings.sandbox == "on")
      throw error{problem.code(), std::string{"cannot make a sandbox: "} + problem.what()};
    reason = problem.what();
  }
  spdlog::warn("workers run without a sandbox ({}): a function can read the admin token and every "
               "secret, and do all that this user can",
               reason);
  return std::nullopt;
}

seams common_parts(const node_settings& settings, const local::data_dir& data) {
  seams parts;
  parts.plan.identity = {settings.name, random_hex(8), std::string{this_build().version},
                         settings.roles};
  parts.plan.limits = {settings.max_workers, settings.cores};
  parts.plan.routes = std::make_shared<dispatch::published<dispatch::route_table>>();
  parts.plan.directory = std::make_shared<dispatch::published<node_directory>>();
  parts.plan.builds = {settings.max_builds, settings.build_timeout};
  parts.plan.broker = {settings.queue_type, settings.queue_settings};
  parts.api = {data.archives(), data.run(), settings.unpacking.max_archive_bytes};
  parts.api.prune_after = settings.prune_after;
  parts.api.fission_keys = settings.fission_keys;
  parts.api.routes = parts.plan.routes;
  parts.api.has_api_role = settings.roles.has(role::api);
  return parts;
}

/// Other nodes may be uploading into the same folder, so only what is long dead is cleared.
fs::path prepare_uploads(const fs::path& archives) {
  auto uploads = archives / ".uploads";
  fs::create_directories(uploads);
  std::error_code is_gone;
  for (const auto& entry : fs::directory_iterator{uploads})
    if (entry.last_write_time(is_gone) < fs::file_time_type::clock::now() - 1h)
      remove_tree(entry.path());
  return uploads;
}

/// With links, whatever acts in a single role's name does so only during its own term.
void plan_cluster_actors(actors::node_plan& plan, const k8s::api_client& api,
                         k8s::launcher_settings launcher, const k8s::ingress_settings& ingress,
                         bool has_links) {
  const auto held = std::make_shared<k8s::offices>();
  if (has_links) {
    plan.spawn_membership = [api, settings =
                                      k8s::membership_settings{launcher.ours, plan.identity, held}](
                                auto& system, auto peers, auto holder) {
      return k8s::spawn_membership(system, api, settings, std::move(peers), std::move(holder));
    };
  } else {
    held->begin(role::pool, 1, never);
    held->begin(role::triggers, 1, never);
  }
  const auto during = [api, held](role which, term tenure) {
    return api.only_while([=] { return held->term_of(which) == tenure; });
  };
  const k8s::store_duties duties{
      [held](kind what) {
        return held->term_of(what >= kind::http_trigger ? role::triggers : role::pool) != 0;
      },
      plan.identity.roles.has(role::pool)};
  plan.spawn_store = [=](auto& system) { return k8s::spawn_store(system, api, duties); };
  plan.spawn_launcher = [=](auto& system, term tenure) mutable {
    launcher.tenure = has_links ? tenure : 0;
    return k8s::spawn_launcher(system, during(role::pool, tenure), launcher);
  };
  plan.open_positions = [during, ours = launcher.ours](term tenure) {
    return k8s::open_position_maps(during(role::triggers, tenure), ours);
  };
  plan.suppliers.open_feed = std::bind_front(k8s::open_feed, api);
  plan.spawn_ingress = [=](auto& system, const node_directory& others, term tenure) {
    return k8s::spawn_ingress(system, during(role::triggers, tenure), ingress, others.store,
                              others.watcher);
  };
}

} // namespace

seams on_one_machine(const node_settings& settings, const local::data_dir& data,
                     const local::reaper& reaper) {
  local::object_store::verify(data.database(), data.has_revision_key());
  auto parts = common_parts(settings, data);
  parts.plan.scope.revision_key = data.revision_key();
  parts.api.admin_token = data.admin_token();
  const auto host = std::make_shared<local::host>(
      local::host_settings{data.run(), data.archives(), settings.runtimes_dir,
                           make_sandbox(settings, data.root()), settings.unpacking,
                           settings.max_starts, settings.max_workers, parts.from_loads},
      reaper);
  parts.plan.spawn_store = [file = data.database()](auto& system) {
    return local::spawn_store(system, file);
  };
  parts.plan.spawn_launcher = [host](auto& system, term) {
    return local::spawn_launcher(system, host);
  };
  parts.plan.open_positions = [file = data.positions()](term) {
    return local::open_position_file(file);
  };
  parts.api.check_runtime = local::check_runnable;
  return parts;
}

seams on_a_cluster(const node_settings& settings, const local::data_dir& data,
                   const std::string& admin_url) {
  const auto& chosen = settings.cluster.value();
  const auto config = k8s::find_cluster(chosen.kubeconfig, chosen.context);
  const k8s::api_client api{config};
  auto ours = chosen.ours;
  if (ours.own_namespace.empty())
    ours.own_namespace = config.ns;

  // A node that was started by hand has clients in its data folder. A pod's volume gets no key.
  const auto has_local_clients = !chosen.kubeconfig.empty() || !k8s::is_in_pod();
  const auto keys = k8s::establish_keys(
      api, ours, {has_local_clients ? data.admin_token() : random_hex(32), random_hex(32)});
  if (has_local_clients)
    data.set_admin_token(keys.admin_token);

  // After the keys, whose success shows that a refusal is not that of a server still starting.
  ours.namespaces = k8s::accessible_namespaces(api, ours, settings.roles);

  auto parts = common_parts(settings, data);
  parts.api.admin_token = keys.admin_token;
  parts.plan.scope = {keys.revision_key, platform::cluster, ours.namespaces};
  // Without an entry in the map, one of Fission's names is Fission's own image.
  parts.plan.scope.is_own_runtime = [pods = chosen.pods](const runtime_spec& runtime) {
    const auto image = k8s::mapped_image(runtime.image, pods);
    return std::any_of(pods.image_map.begin(), pods.image_map.end(), [&](const auto& entry) {
      return entry.second == image && workers::runtime_for_image(entry.first);
    });
  };
  parts.api.namespaces = ours.namespaces;
  if (ours.namespaces != chosen.ours.namespaces)
    parts.api.prune_after = {}; // Packages that we cannot see may refer to archives.
  parts.api.where = platform::cluster;
  parts.api.serves_objects = chosen.serves_objects;
  if (!chosen.archives_dir.empty()) {
    parts.api.archives_dir = chosen.archives_dir;
    parts.api.scratch_dir = prepare_uploads(chosen.archives_dir);
  }

  const k8s::launcher_settings launcher{
      ours,
      chosen.pods,
      {chosen.advertised_url.empty() ? admin_url : chosen.advertised_url, keys.admin_token,
       settings.unpacking},
      keys.revision_key};
  plan_cluster_actors(parts.plan, api, launcher,
                      {ours, chosen.router_service, chosen.ingress_class},
                      settings.links.has_value());
  spdlog::info("using the cluster at {}, as installation {} in namespace {}", api.server(),
               ours.name, ours.own_namespace);
  return parts;
}

} // namespace troupe::cli
