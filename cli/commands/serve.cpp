#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/serve_edge.hpp"
#include "cli/commands/shared.hpp"
#include "k8s/sidecar/sidecar.hpp"
#include "local/data_dir.hpp"
#include "local/launcher/cpu_probe.hpp"
#include "node/node.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/names.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace troupe::cli {

namespace {

/// More threads than this only help a machine that does nothing but route.
constexpr std::size_t max_default_io_threads = 4;
constexpr std::int64_t min_log_bytes = 1 << 20;

net::io_backend io_backend_of(const arguments& args) {
  const auto wanted = args.choice("io-backend", {"auto", "io_uring", "epoll"});
  if (wanted != "io_uring")
    return wanted == "auto" ? net::best_io_backend() : net::io_backend::epoll;
  if (const auto obstacle = net::obstacle_to_io_uring(); !obstacle.empty())
    refuse(obstacle +
           "; it needs Linux 6.1 and no seccomp filter against it, or else --io-backend epoll");
  return net::io_backend::io_uring;
}

flags cluster_flags() {
  return {
      {"platform", takes::text, "machine, cluster, or auto: cluster in a pod or with a kubeconfig",
       "auto"},
      {"kubeconfig", takes::text, "The cluster to use [the pod's own]"},
      {"kube-context", takes::text, "Its context [the current one]"},
      {"namespaces", takes::text, "Those to serve, between commas [all]"},
      {"own-namespace", takes::text, "For its keys and Ingresses [the pod's or the context's]"},
      {"installation", takes::text, "The name on all that it makes in the cluster", "troupe"},
      {"agent-image", takes::text, "Troupe's own image, for the sidecar of each pod"},
      {"agent-pull-secret", takes::texts, "A Secret, beside the functions, to pull it with"},
      {"agent-resources", takes::text, "The sidecar's, in JSON",
       R"({"requests":{"cpu":"10m","memory":"16Mi"}})"},
      {"image-map", takes::text, "Images to run instead, as python-env=IMAGE,node-env=IMAGE"},
      {"image-pull-policy", takes::text, "For the pods of functions", "IfNotPresent"},
      {"advertise-url", takes::text, "Where pods reach the admin listener [its address]"},
      {"function-url", takes::text, "Where pods reach the routers' --function-listen [nowhere]"},
      {"router-service", takes::text, "The Service that Ingresses lead to", "router"},
      {"ingress-class", takes::text, "The class of Ingresses [the cluster's default]"},
      {"ingress-listen", takes::text, "The address behind port 81 of --router-service [none]"},
      {"worker-policy", takes::text,
       "The spec of a NetworkPolicy for workers' pods, in JSON [none]"},
      {"objects-api", takes::text, "Serve the cluster's objects on the admin listener: on or off",
       "on"},
      {"archives-dir", takes::text,
       "For uploaded code; API nodes may share it [in the data folder]"},
      {"link-keys", takes::text, "A folder with ca.crt, tls.crt and tls.key, to join other nodes"},
      {"link-listen", takes::text, "The address for other nodes' links", ":8890"},
      {"node-name", takes::text, "With links, the name of this node's pod", "local"}};
}

flags serve_flags() {
  const node::node_settings defaults;
  const auto text = [](auto value) {
    if constexpr (std::is_same_v<decltype(value), duration>)
      return format_duration(value);
    else
      return std::to_string(value);
  };
  const auto& clients = defaults.clients;
  auto all =
      flags{
          {"data-dir", takes::text, "Where everything is kept [$XDG_STATE_HOME/troupe]"},
          {"listen", takes::text, "The address that routes are served on", "127.0.0.1:8888"},
          {"admin-listen", takes::text, "The address of the management API", "127.0.0.1:8889"},
          {"io-threads", takes::number, "Threads that proxy calls [half the cores, at most 4]"},
          {"io-backend", takes::text, "How they reach the kernel: io_uring, epoll or auto", "auto"},
          {"runtimes-dir", takes::text, "The installed runtimes [runtimes, beside this program]"},
          {"sandbox", takes::text, "Isolate workers: on, off, or auto to accept Landlock too",
           "auto"},
          {"sandbox-mount", takes::texts, "A folder that workers may also read"},
          {"max-workers", takes::number, "Loaded workers in all", text(defaults.max_workers)},
          {"max-starts", takes::number, "Workers starting at once [the cores]"},
          {"max-waiting", takes::number, "Calls waiting for one function",
           text(clients.max_waiting)},
          {"max-connections", takes::number, "Open client connections",
           text(clients.max_connections)},
          {"max-header-bytes", takes::number, "A request's line and headers",
           text(clients.max_header_bytes)},
          {"header-timeout", takes::text, "Time to send them", text(clients.header_timeout)},
          {"client-timeout", takes::text, "Time that a body may stall, either way",
           text(clients.stall_timeout)},
          {"keep-alive-timeout", takes::text, "Time between two requests",
           text(clients.keep_alive_timeout)},
          {"drain-delay", takes::text, "Time to go on accepting after SIGTERM, while not ready",
           "0s"},
          {"drain-timeout", takes::text, "Time for calls to finish after that",
           text(defaults.drain_timeout)},
          {"restart-timeout", takes::text, "Time for calls to finish after 'troupe restart'",
           text(defaults.restart_timeout)},
          {"max-log-bytes", takes::number, "The logs of all functions",
           text(defaults.function_logs.max_bytes)},
          {"max-log-age", takes::text, "Time that a line of them is kept", "7d"},
          {"secrets-key-file", takes::text, "The key that encrypts secrets [in the data folder]"},
          {"max-archive-bytes", takes::number, "One uploaded archive",
           text(defaults.unpacking.max_archive_bytes)},
          {"prune-after", takes::text, "Time that an archive is kept unused; 0 is for ever",
           text(defaults.prune_after)},
          {"max-builds", takes::number, "Builds running at once", text(defaults.max_builds)},
          {"build-timeout", takes::text, "Time that a build may take",
           text(defaults.build_timeout)},
          {"max-unpacked-bytes", takes::number, "One zip's content",
           text(defaults.unpacking.max_bytes)},
          {"max-unpacked-files", takes::number, "One zip's entries",
           text(defaults.unpacking.max_files)},
          {"ledger", takes::text,
           "For stored calls: sqlite, a PostgreSQL URL, or off [sqlite; on a cluster, off]"},
          {"ledger-file", takes::text, "SQLite's file [ledger.db in the data folder]"},
          {"function-listen", takes::text,
           "The address for functions' own calls [a free port on loopback; on a cluster, none]"},
          {"queue-type", takes::text, "The broker of queue triggers that name no server [kafka]"},
          {"queue-url", takes::text, "Its servers, between commas"},
          {"queue-secrets", takes::text, "A folder with a file for each further setting"},
          {"log-level", takes::text, "debug, info, warn or error", "info"},
          {"log-format", takes::text, "text or json", "text"},
          {"access-log", takes::text, "A file for a line per request; - is the standard output"},
          {"roles", takes::text, "Some of router,pool,triggers,api, for a node with links [all]"}} +
      edge_flags() + cluster_flags();
  for (auto& one : all) {
    one.variable = "TROUPE_" + one.name();
    std::transform(one.variable.begin(), one.variable.end(), one.variable.begin(),
                   [](char c) { return c == '-' ? '_' : to_upper(c); });
  }
  return all;
}

std::string label(const std::string& flag_name, std::string value) {
  if (!is_dns_label(value))
    refuse("--" + flag_name + ": '" + value + "' " + label_rule);
  return value;
}

json::object json_flag(const arguments& args, const std::string& name) {
  const auto value = json_or_null(args.text(name));
  if (!value.is_object())
    refuse("--" + name + " must be a JSON object");
  return value.get_object();
}

k8s::pod_settings read_pod_settings(const arguments& args) {
  if (args.text("agent-image").empty())
    refuse("a node of a cluster needs --agent-image, the image of Troupe that pods run as their "
           "sidecar; for a node without Kubernetes, pass --platform machine");
  k8s::pod_settings pods{label("installation", args.text("installation")),
                         args.text("agent-image"),
                         json_flag(args, "agent-resources"),
                         args.texts("agent-pull-secret"),
                         args.choice("image-pull-policy", {"IfNotPresent", "Always", "Never"}),
                         {}};
  if (args.has("function-url"))
    pods.function_url = server_url{args.text("function-url")}.text();
  for (const auto& pair : comma_separated(args, "image-map")) {
    const auto parts = split(pair, '=');
    if (parts.size() != 2 || parts[0].empty() || parts[1].empty())
      refuse("--image-map takes NAME=IMAGE pairs between commas, not '" + pair + "'");
    pods.image_map.emplace_back(parts[0], parts[1]);
  }
  return pods;
}

std::optional<node::cluster_settings> read_cluster_settings(const arguments& args) {
  const auto chosen = args.choice("platform", {"auto", "machine", "cluster"});
  if (chosen == "machine" || (chosen == "auto" && !args.has("kubeconfig") && !k8s::is_in_pod())) {
    // TROUPE_KUBE_CONTEXT may be set for the sake of other commands.
    for (const auto& one : cluster_flags())
      if (args.has(one.name()) && one.name() != "platform" &&
          args.text(one.name()) != variable("TROUPE_KUBE_CONTEXT"))
        refuse("--" + one.name() +
               " is for a cluster, which takes --kubeconfig and no '--platform machine'");
    return std::nullopt;
  }
  for (const std::string name :
       {"runtimes-dir", "sandbox", "sandbox-mount", "max-starts", "restart-timeout",
        "max-log-bytes", "max-log-age", "secrets-key-file"})
    if (args.has(name))
      refuse("--" + name + " is for one machine, and has no effect on pods");
  node::cluster_settings cluster{args.text("kubeconfig"),
                                 args.text("kube-context"),
                                 {},
                                 read_pod_settings(args),
                                 args.text("advertise-url"),
                                 label("router-service", args.text("router-service")),
                                 args.text("ingress-class"),
                                 args.has("worker-policy") ? json_flag(args, "worker-policy")
                                                           : json::object{},
                                 args.choice("objects-api", {"on", "off"}) == "on",
                                 args.text("archives-dir")};
  if (!cluster.advertised_url.empty() && server_url{cluster.advertised_url}.is_tls)
    refuse("--advertise-url must be an http URL, like the admin listener's");
  std::set<std::string> namespaces;
  for (const auto& name : comma_separated(args, "namespaces"))
    namespaces.insert(label("namespaces", name));
  if (namespaces.empty())
    namespaces.emplace();
  cluster.ours = {cluster.pods.installation,
                  args.text("own-namespace"),
                  {namespaces.begin(), namespaces.end()}};
  return cluster;
}

role_set read_roles(const arguments& args) {
  role_set roles;
  for (const auto& name : comma_separated(args, "roles")) {
    const auto* which = std::find_if(all_roles.begin(), all_roles.end(),
                                     [&](role one) { return name_of(one) == trim(name); });
    if (which == all_roles.end())
      refuse("--roles takes router, pool, triggers and api between commas, not '" + name + "'");
    roles.add(*which);
  }
  return roles == role_set{} ? role_set::all() : roles;
}

std::optional<node::link_settings> read_link_settings(const arguments& args, role_set roles) {
  if (args.has("link-keys")) {
    if (!args.has("node-name"))
      refuse("--link-keys needs --node-name, the name of this node's pod");
    return node::link_settings{args.text("link-keys"), args.text("link-listen")};
  }
  if (roles != role_set::all())
    refuse("a node with only some --roles needs others: run it on a cluster, with --link-keys");
  if (args.has("link-listen"))
    refuse("--link-listen needs --link-keys: a node without keys does not listen");
  return std::nullopt;
}

void read_own_broker(const arguments& args, node::node_settings& settings) {
  const auto given = [&](const std::string& name, const char* fissions_variable) {
    return args.has(name) ? args.text(name) : variable(fissions_variable);
  };
  const auto url = given("queue-url", "MESSAGE_QUEUE_URL");
  const auto type = given("queue-type", "MESSAGE_QUEUE_TYPE");
  const auto folder = given("queue-secrets", "MESSAGE_QUEUE_SECRETS");
  settings.queue_type = type.empty() ? "kafka" : type;
  const auto* broker = find_broker(settings.queue_type);
  if (broker == nullptr)
    refuse("--queue-type must be " + supported_brokers() + ", not '" + type + "'");
  if (url.empty() && folder.empty())
    return;
  string_map files;
  if (!folder.empty() && !fs::is_directory(folder))
    refuse("--queue-secrets: there is no folder " + folder);
  if (!folder.empty())
    for (const auto& entry : fs::directory_iterator{folder})
      if (const std::string name = entry.path().filename();
          broker->has_setting(canonical_setting(name)))
        files[name] = read_file(entry.path());
  const string_map flagged{{std::string{broker->server_setting}, url},
                           {"tls", variable("TLS_ENABLED")},
                           {"unsafeSsl", variable("INSECURE_SKIP_VERIFY")}};
  for (const auto& source : {flagged, files})
    if (const auto error_text = add_settings(*broker, source, settings.queue_settings);
        !error_text.empty())
      refuse("for the node's own broker, " + error_text);
  if (!settings.queue_settings.contains(canonical_setting(broker->server_setting)))
    refuse("--queue-secrets needs --queue-url");
}

void read_ledger(const arguments& args, node::node_settings& settings) {
  const auto* const usual = settings.cluster ? "off" : "sqlite";
  const auto chosen = args.has("ledger") ? setting_value(args.text("ledger")) : usual;
  // The message must not quote the value, which may hold a password.
  if (chosen != "off" && chosen != "sqlite" && !chosen.starts_with("postgresql://") &&
      !chosen.starts_with("postgres://"))
    refuse("--ledger must be sqlite, off, or a URL that starts with postgresql://");
  if (chosen == "sqlite" && settings.links)
    refuse("several nodes cannot share SQLite; give --ledger a PostgreSQL URL");
  if (args.has("ledger-file") && chosen != "sqlite")
    refuse("--ledger-file needs --ledger sqlite");
  settings.ledger = chosen == "off" ? "" : chosen;
  if (args.has("ledger-file"))
    settings.ledger_file = fs::absolute(args.text("ledger-file"));
  settings.function_listen = args.has("function-listen") || settings.cluster
                                 ? args.text("function-listen")
                                 : "127.0.0.1:0";
}

node::node_settings read_settings(const arguments& args) {
  const auto count = [&](const std::string& name,
                         std::size_t most = std::numeric_limits<std::int64_t>::max()) {
    const auto value = static_cast<std::size_t>(args.number(name, 1));
    if (value > most)
      refuse("--" + name + " must be at most " + std::to_string(most));
    return value;
  };
  const auto timeout = [&](const std::string& name) {
    if (args.length_of_time(name) == 0s)
      refuse("--" + name + " must be above zero");
    return args.length_of_time(name);
  };
  node::node_settings settings;
  settings.cluster = read_cluster_settings(args);
  settings.roles = read_roles(args);
  settings.links = read_link_settings(args, settings.roles);
  settings.name = args.text("node-name");
  if (settings.name.empty() || settings.name == "all")
    refuse("--node-name cannot be '" + settings.name + "'");
  settings.cores = local::usable_cores();
  settings.data_dir =
      args.has("data-dir") ? fs::path{args.text("data-dir")} : local::data_dir::default_root();
  settings.listen = args.text("listen");
  settings.admin_listen = args.text("admin-listen");
  settings.ingress_listen = args.text("ingress-listen");
  settings.io_threads = args.has("io-threads") ? count("io-threads", 1024)
                                               : std::clamp<std::size_t>(settings.cores / 2, 1,
                                                                         max_default_io_threads);
  settings.io_backend = io_backend_of(args);
  settings.runtimes_dir = args.has("runtimes-dir")
                              ? fs::absolute(args.text("runtimes-dir"))
                              : fs::canonical("/proc/self/exe").parent_path() / "runtimes";
  settings.sandbox = args.choice("sandbox", {"auto", "on", "off"});
  for (const auto& folder : args.texts("sandbox-mount")) {
    if (!fs::exists(folder))
      refuse("--sandbox-mount: there is no folder " + folder);
    settings.sandbox_mounts.push_back(fs::absolute(folder).lexically_normal());
  }
  settings.max_workers = count("max-workers");
  settings.max_starts = args.has("max-starts") ? count("max-starts", 1024) : settings.cores;

  settings.clients = {count("max-connections"),      count("max-header-bytes", 1U << 20U),
                      timeout("header-timeout"),     timeout("client-timeout"),
                      timeout("keep-alive-timeout"), count("max-waiting")};
  settings.drain_delay = args.length_of_time("drain-delay");
  settings.drain_timeout = args.length_of_time("drain-timeout");
  settings.restart_timeout = args.length_of_time("restart-timeout");
  settings.function_logs = {static_cast<std::uint64_t>(args.number("max-log-bytes", min_log_bytes)),
                            timeout("max-log-age")};
  settings.secrets_key_file = args.text("secrets-key-file");
  settings.unpacking = {count("max-unpacked-bytes"), count("max-unpacked-files"),
                        count("max-archive-bytes")};
  settings.prune_after = args.length_of_time("prune-after");
  settings.max_builds = count("max-builds");
  settings.build_timeout = timeout("build-timeout");
  for (const auto* name : {"FISSION_INTERNAL_AUTH_SECRET", "FISSION_INTERNAL_AUTH_SECRET_OLD"})
    if (const auto* key = std::getenv(name); key != nullptr && *key != '\0')
      settings.fission_keys.emplace_back(key);
  read_own_broker(args, settings);
  read_ledger(args, settings);
  read_edge_settings(args, settings);
  settings.log_level = args.choice("log-level", {"debug", "info", "warn", "error"});
  settings.router = net::read_router_settings([](const char* name) { return std::getenv(name); });
  settings.traces = net::read_trace_settings([](const char* name) { return std::getenv(name); });
  settings.log_format = args.choice("log-format", {"text", "json"});
  settings.access_log = args.text("access-log");
  if (settings.access_log.empty() && settings.router.displays_access_log)
    settings.access_log = "-";
  return settings;
}

} // namespace

command serve_command() {
  return {.names = "serve",
          .help = "Run a node. Each flag is also a variable, as in TROUPE_DATA_DIR",
          .options = serve_flags(),
          .run = [](const arguments& args) { node::run_node([&] { return read_settings(args); }); },
          .inherits_flags = false};
}

command sidecar_command() {
  return {.names = "agent",
          .help = "Be the sidecar of a function's pod; a node arranges this",
          .options = {{.names = "public-key", .help = "The node's, in base64", .required = true},
                      {.names = "pod-uid",
                       .help = "This pod's",
                       .variable = "TROUPE_POD_UID",
                       .required = true},
                      {"runtime-port", takes::number, "Of the other container", "8888"},
                      {"own-server", takes::nothing,
                       "The other container listens only once it has its code"}},
          .run =
              [](const arguments& args) {
                k8s::run_sidecar(args.text("public-key"), args.text("pod-uid"),
                                 static_cast<std::uint16_t>(args.number("runtime-port")),
                                 args.is_on("own-server"));
              },
          .inherits_flags = false};
}

} // namespace troupe::cli
