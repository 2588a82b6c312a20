#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/shared.hpp"
#include "cli/commands/usage_columns.hpp"
#include "cli/objects/releases.hpp"

namespace troupe::cli {

namespace {

/// Which of an object's workers to list. An empty field admits all.
struct worker_filter {
  std::string executor;
  std::string version;
};

/// Adds what the pool manager knows of a function's workers, and keeps those of `version`. A
/// cluster lists its pods without a node, unless a version is asked for.
void add_facts(const client& node, const std::string& function, const std::string& version,
               json::array& rows, json_path name_in_row) {
  const auto view = attempt([&] { return node.fetch({.target = admin_path_of(node, function)}); });
  if (std::holds_alternative<failure>(view) && version.empty())
    return;
  const auto workers = items_at(value_of(view), {"workerList"});
  json::array kept;
  for (auto& row : rows) {
    for (const auto& worker : workers)
      if (text_at(row, name_in_row) == text_at(worker, {"name"}))
        for (const auto* field : {"version", "memoryBytes", "cpuPercent", "cpuSeconds"})
          row.as_object()[field] = value_at(worker, {field});
    if (version.empty() || text_at(row, {"version"}) == version)
      kept.push_back(std::move(row));
  }
  rows = std::move(kept);
}

void list_workers(const client& node, kind what, const std::string& name,
                  const worker_filter& only) {
  const auto key = node.ns() + '/' + name;
  // The launcher also knows generic workers, but only the pool manager knows functions.
  const std::string source = what == kind::function ? "pool-manager" : "launcher";
  const auto view = node.fetch({.target = "/admin/actors?node=all&kind=" + source});
  json::array workers;
  for (const auto& actor : items_at(view, {"actors"})) {
    if (const auto problem = text_at(actor, {"error"}); !problem.empty())
      refuse("the workers cannot be listed: " + problem);
    for (const auto& worker : items_at(actor, {"state", "workers"}))
      if (text_at(worker, {what == kind::function ? "function" : "environment"}) == key &&
          (only.executor.empty() || text_at(worker, {"executorType"}) == only.executor))
        workers.push_back(worker);
  }
  warn_of_gaps(view);
  columns layout{field_column("NAME", "name"), field_column("STATUS", "phase")};
  if (what == kind::function) {
    add_facts(node, name, only.version, workers, {"name"});
    layout.push_back(field_column("REVISION", "revision"));
    layout.push_back(field_column("VERSION", "version", "-"));
  } else {
    layout.push_back(field_column("PID", "pid"));
  }
  print_table(workers, with_usage(std::move(layout), workers));
}

std::string readiness_of(const json::value& pod) {
  const auto& containers = items_at(pod, {"status", "containerStatuses"});
  const auto ready =
      std::count_if(containers.begin(), containers.end(),
                    [](const json::value& one) { return value_at(one, {"ready"}) == true; });
  return std::to_string(ready) + '/' + std::to_string(items_at(pod, {"spec", "containers"}).size());
}

std::string status_of(const json::value& pod) {
  for (const auto& container : items_at(pod, {"status", "containerStatuses"}))
    for (const auto* state : {"waiting", "terminated"})
      if (auto reason = text_at(container, {"state", state, "reason"}); !reason.empty())
        return reason;
  return text_at(pod, {"status", "phase"});
}

void list_pods(const client& cluster, kind what, const std::string& name,
               const worker_filter& only) {
  const auto selector = (what == kind::function ? "functionName=" : "environmentName=") + name +
                        (only.executor.empty() ? "" : ",executorType=" + only.executor);
  const auto found = cluster.fetch({.target = "/api/v1/namespaces/" + percent_encode(cluster.ns()) +
                                              "/pods?labelSelector=" + percent_encode(selector)});
  json::array pods;
  for (const auto& pod : items_at(found, {"items"}))
    if (text_at(pod, {"metadata", "deletionTimestamp"}).empty())
      pods.push_back(pod);
  columns layout{name_column(),
                 namespace_column(),
                 {"READY", readiness_of},
                 {"STATUS", status_of},
                 field_column("IP", "status.podIP"),
                 field_column("EXECUTORTYPE", "metadata.labels.executorType"),
                 field_column("MANAGED", "metadata.labels.managed")};
  if (what == kind::function)
    layout.push_back(field_column("VERSION", "version", "-"));
  if (what == kind::function && !pods.empty())
    add_facts(cluster, name, only.version, pods, {"metadata", "name"});
  print_table(pods, with_usage(std::move(layout), pods));
}

void show_workers(const arguments& args, kind what, const std::string& noun) {
  auto executor = args.text("executortype");
  if (!executor.empty())
    executor = args.choice("executortype", {"poolmgr", "newdeploy"});
  const client node{args};
  const json::value owner = node.get(what, args.text("name"));
  (node.can().run_pods ? list_pods : list_workers)(
      node, what, name_of(owner), {executor, chosen_version(args, node, name_of(owner))});
  if (const auto& ready = condition_of(owner, "Ready"); text_at(ready, {"status"}) == "False")
    warn(noun + " '" + name_of(owner) + "' is not ready: " + text_at(ready, {"message"}));
}

} // namespace

command pods_command(kind what, const std::string& noun) {
  flags options{name_flag(noun)};
  if (what == kind::environment)
    options.push_back({"executortype", takes::text, "Only those of poolmgr, or of newdeploy"});
  else
    options = options + qualifier_flags("alias", "version");
  return {"pods,pod,po", "List the " + noun + "'s workers", options,
          [=](const arguments& args) { show_workers(args, what, noun); }};
}

} // namespace troupe::cli
