#include "node/seams.hpp"

#include "base/build_info.hpp"
#include "base/digest.hpp"
#include "k8s/ingress.hpp"
#include "k8s/launcher/launcher.hpp"
#include "k8s/membership/membership.hpp"
#include "k8s/store/store.hpp"
#include "k8s/triggers/feed.hpp"
#include "k8s/triggers/position_maps.hpp"
#include "local/launcher/launcher.hpp"
#include "local/launcher/runtimes.hpp"
#include "local/store/position_file.hpp"
#include "local/store/store.hpp"
#include "local/store/store_file.hpp"
#include "workers/images.hpp"

#include <spdlog/spdlog.h>

#include "local/disk_reserve.hpp"
#include <algorithm>

namespace troupe::node {

namespace {

constexpr duration site_download_limit = 2min;
constexpr duration storage_max_wait = 10s;

/// Null with `--sandbox off`.
std::shared_ptr<const local::sandbox> make_sandbox(const node_settings& settings,
                                                   const fs::path& data_root) {
  if (settings.sandbox == "off") {
    spdlog::warn("workers run without a sandbox (--sandbox is off): a function can read the admin "
                 "token and every secret, and do all that this user can");
    return nullptr;
  }
  std::vector<fs::path> hidden{data_root};
  if (const auto* home = std::getenv("HOME"); home != nullptr && fs::exists(home))
    hidden.push_back(fs::canonical(home));
  const local::host_view view{settings.sandbox_mounts, hidden};
  std::string obstacles;
  try {
    return local::make_bubblewrap_sandbox(view);
  } catch (const error& problem) {
    obstacles = problem.what();
  }
  try {
    if (settings.sandbox == "auto") {
      auto weaker = local::make_landlock_sandbox(view);
      spdlog::warn("workers get no namespaces of their own ({}), so Landlock confines them: they "
                   "can write only in $TMPDIR and use no Unix sockets, but could disturb the node",
                   obstacles);
      return weaker;
    }
  } catch (const error& problem) {
    obstacles += std::string{"; nor with Landlock: "} + problem.what();
  }
  throw error{errc::unsupported,
              "cannot make a sandbox: " + obstacles +
                  ". Let this user make user namespaces, as \"The sandbox\" in docs/settings.md "
                  "explains. Or pass --sandbox off, and every function can read the admin token "
                  "and every secret"};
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
  parts.api.history_file = data.history();
  parts.api.has_api_role = settings.roles.has(role::api);
  if (settings.ledger == "sqlite")
    parts.ledger =
        ledger::sqlite_backend(settings.ledger_file.empty() ? data.ledger() : settings.ledger_file);
  else if (!settings.ledger.empty())
    parts.ledger = ledger::postgresql_backend(settings.ledger);
  return parts;
}

/// Other nodes may be uploading into the same folder, so only old leftovers are removed.
fs::path prepare_uploads(const fs::path& archives) {
  auto uploads = archives / ".uploads";
  fs::create_directories(uploads);
  std::error_code is_gone;
  for (const auto& entry : fs::directory_iterator{uploads})
    if (entry.last_write_time(is_gone) < fs::file_time_type::clock::now() - 1h)
      remove_tree(entry.path());
  return uploads;
}

/// With links, the actors of an elected role can use the API server only during their own term.
void plan_cluster_actors(actors::node_plan& plan, const k8s::api_client& api,
                         k8s::launcher_settings launcher, const k8s::ingress_settings& ingress,
                         bool has_links) {
  const auto held = std::make_shared<k8s::held_terms>();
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
  const auto during = [api, held](role which, term term_number) {
    return api.only_while([=] { return held->term_of(which) == term_number; });
  };
  const k8s::store_duties duties{[held](kind what) {
                                   return held->term_of(info_of(what).role == kind_role::trigger
                                                            ? role::triggers
                                                            : role::pool) != 0;
                                 },
                                 plan.identity.roles.has(role::pool)};
  plan.spawn_store = [=](auto& system) { return k8s::spawn_store(system, api, duties); };
  plan.spawn_launcher = [=](auto& system, term term_number) mutable {
    launcher.term_number = has_links ? term_number : 0;
    return k8s::spawn_launcher(system, during(role::pool, term_number), launcher);
  };
  plan.open_positions = [during, ours = launcher.ours](term term_number) {
    return k8s::open_position_maps(during(role::triggers, term_number), ours);
  };
  plan.suppliers.open_feed = std::bind_front(
      k8s::open_feed, api.only_while([held] { return held->term_of(role::triggers) != 0; }));
  plan.spawn_ingress = [=](auto& system, const node_directory& others, term term_number) {
    return k8s::spawn_ingress(system, during(role::triggers, term_number), ingress, others);
  };
}

} // namespace

seams on_one_machine(const node_settings& settings, const local::data_dir& data,
                     const local::reaper& reaper, const std::string& function_url) {
  local::verify_store_file(data.database(), data.has_revision_key());
  const auto sandbox = make_sandbox(settings, data.root());
  if (const auto& file = settings.secrets_key_file;
      sandbox && !file.empty() && sandbox->view.shows(fs::weakly_canonical(file)))
    throw error{errc::bad_request,
                "functions could read " + file.string() +
                    "; move it to a folder that they cannot, such as /etc/troupe"};
  const local::store_settings store{
      data.database(),
      local::settle_secrets_key(data.database(), {data.secrets_key(), settings.secrets_key_file},
                                data.own_duty()->current() == duty::phase::standby),
      data.reserve(), data.own_duty()};
  data.reserve()->refill();
  auto parts = common_parts(settings, data);
  parts.plan.scope.revision_key = data.revision_key();
  parts.api.admin_token = data.admin_token();
  const auto host = std::make_shared<local::host>(
      local::host_settings{data.run(), data.archives(), data.volumes(), data.build_caches(),
                           settings.runtimes_dir, sandbox, settings.unpacking, settings.max_starts,
                           settings.max_workers, parts.load_connections, data.logs(),
                           settings.function_logs, data.own_duty(), function_url,
                           parts.plan.scope.revision_key},
      reaper);
  parts.plan.own_duty = data.own_duty();
  parts.plan.spawn_store = [store](auto& system) { return local::spawn_store(system, store); };
  parts.plan.spawn_launcher = [host](auto& system, term) {
    return local::spawn_launcher(system, host);
  };
  parts.plan.open_positions = [file = data.positions()](term) {
    return local::open_position_file(file);
  };
  parts.api.check_runtime = std::bind_front(local::check_runnable, settings.runtimes_dir);
  parts.unpack_site = [host](const code_source& code, const fs::path& target) {
    host->code.unpack(code, false, target, {steady_clock::now() + site_download_limit});
  };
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

  // Local clients read the token from the data folder. A pod has none, so its volume gets no token.
  const auto has_local_clients = !chosen.kubeconfig.empty() || !k8s::is_in_pod();
  const auto keys = k8s::establish_keys(
      api, ours, {has_local_clients ? data.admin_token() : random_hex(32), random_hex(32)});
  if (has_local_clients)
    data.set_admin_token(keys.admin_token);

  // After `establish_keys`, whose success shows that the API server has finished starting.
  ours.namespaces = k8s::accessible_namespaces(api, ours, settings.roles);

  auto parts = common_parts(settings, data);
  parts.api.admin_token = keys.admin_token;
  parts.plan.scope = {keys.revision_key, kubernetes_capabilities, ours.namespaces};
  // Without an entry in `--image-map`, a name such as `python-env` means Fission's image, not ours.
  parts.plan.scope.is_own_runtime = [pods = chosen.pods](const runtime_spec& runtime) {
    const auto image = k8s::mapped_image(runtime.image, pods);
    return std::any_of(pods.image_map.begin(), pods.image_map.end(), [&](const auto& entry) {
      return entry.second == image && workers::runtime_for_image(entry.first);
    });
  };
  parts.api.check_runtime = std::bind_front(k8s::check_mapping, chosen.pods);
  parts.api.namespaces = ours.namespaces;
  if (ours.namespaces != chosen.ours.namespaces)
    parts.api.prune_after = {}; // Packages that we cannot see may refer to archives.
  parts.api.can = kubernetes_capabilities;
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
      keys.revision_key,
      chosen.worker_policy};
  // A router may have no storage of its own, so it fetches a site as a pod does its code.
  parts.unpack_site = [archives = launcher.archives](const code_source& code,
                                                     const fs::path& target) {
    // The router would publish whatever it can reach, which may be more than the package's author
    // can.
    if (!code.url.empty())
      throw error{errc::unsupported,
                  "static files cannot come from a URL on a cluster; upload them"};
    k8s::receive_code(k8s::describe_transfer(code, archives, storage_max_wait), target, false);
  };
  parts.api.router_url = fmt::format("{}://{}.{}.svc", settings.public_identity ? "https" : "http",
                                     chosen.router_service, ours.own_namespace);
  plan_cluster_actors(parts.plan, api, launcher,
                      {ours, chosen.router_service, chosen.ingress_class},
                      settings.links.has_value());
  spdlog::info("using the cluster at {}, as installation {} in namespace {}", api.server(),
               ours.name, ours.own_namespace);
  return parts;
}

} // namespace troupe::node
