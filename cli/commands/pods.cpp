#include "cli/commands/shared.hpp"
#include "messages/text.hpp"

namespace troupe::cli {

namespace {

void list_workers(const client& node, kind what, const std::string& name,
                  const std::string& executor) {
  const auto key = node.ns() + '/' + name;
  // The launcher also knows generic workers, but only the pool manager knows functions.
  const std::string source = what == kind::function ? "pool-manager" : "launcher";
  const auto view = node.fetch({.target = "/admin/actors?node=all&kind=" + source});
  json::array workers;
  for (const auto& actor : items_at(view, {"actors"})) {
    if (text_at(actor, {"kind"}) != source) // An older release does not filter.
      continue;
    if (const auto problem = text_at(actor, {"error"}); !problem.empty())
      refuse("the workers cannot be listed: " + problem);
    for (const auto& worker : items_at(actor, {"state", "workers"}))
      if (text_at(worker, {what == kind::function ? "function" : "environment"}) == key &&
          (executor.empty() || text_at(worker, {"executorType"}) == executor))
        workers.push_back(worker);
  }
  warn_of_gaps(view);
  print_table(workers, {field_column("NAME", "name"), field_column("STATUS", "phase"),
                        what == kind::function ? field_column("REVISION", "revision")
                                               : field_column("PID", "pid")});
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
               const std::string& executor) {
  const auto selector = (what == kind::function ? "functionName=" : "environmentName=") + name +
                        (executor.empty() ? "" : ",executorType=" + executor);
  const auto found = cluster.fetch({.target = "/api/v1/namespaces/" + percent_encode(cluster.ns()) +
                                              "/pods?labelSelector=" + percent_encode(selector)});
  json::array pods;
  for (const auto& pod : items_at(found, {"items"}))
    if (text_at(pod, {"metadata", "deletionTimestamp"}).empty())
      pods.push_back(pod);
  print_table(pods, {name_column(),
                     namespace_column(),
                     {"READY", readiness_of},
                     {"STATUS", status_of},
                     field_column("IP", "status.podIP"),
                     field_column("EXECUTORTYPE", "metadata.labels.executorType"),
                     field_column("MANAGED", "metadata.labels.managed")});
}

void show_workers(const arguments& args, kind what, const std::string& noun) {
  auto executor = args.text("executortype");
  if (!executor.empty())
    executor = args.choice("executortype", {"poolmgr", "newdeploy"});
  const client node{args};
  const json::value owner = node.get(what, args.text("name"));
  (node.where() == platform::cluster ? list_pods : list_workers)(node, what, name_of(owner),
                                                                 executor);
  if (const auto& ready = condition_of(owner, "Ready"); text_at(ready, {"status"}) == "False")
    warn(noun + " '" + name_of(owner) + "' is not ready: " + text_at(ready, {"message"}));
}

} // namespace

command pods_command(kind what, const std::string& noun) {
  flags options{name_flag(noun)};
  if (what == kind::environment)
    options.push_back({"executortype", takes::text, "Only those of poolmgr, or of newdeploy"});
  return {"pods,pod,po", "List the " + noun + "'s workers", options,
          [=](const arguments& args) { show_workers(args, what, noun); }};
}

} // namespace troupe::cli
