#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "messages/build_info.hpp"
#include "messages/text.hpp"

#include <fmt/format.h>

namespace troupe::cli {

namespace {

constexpr int oldest_kubernetes = 32;

// Each returns what it found, or throws what is wrong.

std::string check_kubernetes(const client& cluster) {
  const auto version = cluster.fetch({.target = "/version"});
  auto found = "Kubernetes is " + text_at(version, {"gitVersion"});
  const auto minor = text_at(version, {"minor"}); // Some providers append a plus.
  if (parse_integer<int>(minor.substr(0, minor.find('+'))) < oldest_kubernetes)
    refuse(found + "; Troupe needs 1." + std::to_string(oldest_kubernetes) + " or newer");
  return found;
}

std::string check_kinds(const client& cluster) {
  for (const auto& info : all_kinds)
    if (info.has_status())
      (void)cluster.fetch({.target = cluster.path_of(info.id) + "?limit=1"});
  return "the CRDs are installed";
}

std::string check_version(const client& node) {
  const auto version = text_at(node.fetch({.target = "/_version"}), {"Build", "Version"});
  if (version != this_build().version)
    refuse("the node is " + version + ", but this program is " + std::string{this_build().version});
  return "the node answers, and is " + version + " like this program";
}

std::string check_actors(const client& node) {
  const auto actors = node.fetch({.target = "/admin/actors?node=all"});
  std::vector<std::string> troubles;
  for (const auto& actor : items_at(actors, {"actors"})) {
    const auto kind_name = text_at(actor, {"kind"});
    auto trouble = text_at(actor, {"error"});
    // A trigger's `lastError` is its function's fault, and stays after later calls succeed.
    if (kind_name == "watcher")
      trouble += text_at(actor, {"state", "lastError"});
    if (kind_name == "pool")
      trouble += text_at(actor, {"state", "trouble"});
    // A node that cannot be asked is the other check's.
    if (!trouble.empty() && kind_name != "function" && kind_name != "supervisor")
      troubles.push_back(fmt::format("{} {}: {}", kind_name, text_at(actor, {"name"}), trouble));
  }
  if (!troubles.empty())
    refuse(join(troubles, "\nfailed: "));
  return "the node follows its objects, and every pool can start workers";
}

std::string check_nodes(const client& cluster) {
  const auto answer = cluster.fetch({.target = "/admin/nodes"});
  if (const auto troubles = troubles_of_nodes(items_at(answer, {"nodes"})); !troubles.empty())
    refuse(join(troubles, "\nfailed: "));
  return "the ready nodes are linked, and one holds the pool role";
}

std::string check_namespace(const client& node) {
  (void)node.fetch({.target = "/admin/sync?kind=functions&namespace=" + percent_encode(node.ns())});
  for (const auto& env : node.list(kind::environment))
    if (const auto& ready = condition_of(env, "Ready"); text_at(ready, {"reason"}) == "InvalidSpec")
      refuse("environment '" + name_of(env) + "' is invalid: " + text_at(ready, {"message"}));
  return "the namespace " + node.ns() + " is served, and its environments are valid";
}

void run_checks(const arguments& args) {
  const client node{args};
  const auto is_cluster = node.where() == platform::cluster;
  if (args.is_on("pre") && !is_cluster)
    refuse("--pre checks a cluster; name one with --kube-context");
  auto checks = is_cluster ? std::vector{check_kubernetes, check_kinds,  check_version,
                                         check_nodes,      check_actors, check_namespace}
                           : std::vector{check_version, check_actors, check_namespace};
  if (args.is_on("pre"))
    checks.resize(1);
  std::size_t failed = 0;
  std::string last_failure; // A node that cannot be reached fails several checks alike.
  for (const auto& check : checks) {
    try {
      say("ok: " + check(node));
    } catch (const error& problem) {
      if (std::exchange(last_failure, problem.what()) != problem.what())
        say("failed: " + last_failure);
      ++failed;
    }
  }
  if (failed > 0)
    refuse(std::to_string(failed) + " of " + std::to_string(checks.size()) + " checks failed");
}

} // namespace

command check_command() {
  return {"check",
          "Check that the installation works",
          {{"pre", takes::nothing, "Only that the cluster is fit for one"}},
          run_checks};
}

} // namespace troupe::cli
