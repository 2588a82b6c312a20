#include "base/build_info.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "resources/versions.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

namespace troupe::cli {

namespace {

constexpr int oldest_kubernetes = 32;

/// For each check, so that one cause with many victims does not bury the other findings.
constexpr std::size_t max_named = 20;

void refuse_if_troubled(std::vector<std::string> troubles) {
  if (const auto count = troubles.size(); count > max_named) {
    troubles.resize(max_named);
    troubles.push_back(fmt::format("and {} more", count - max_named));
  }
  if (!troubles.empty())
    refuse(join(troubles, "\nfailed: "));
}

std::string key_of(const json::value& row) {
  return text_at(row, {"namespace"}) + '/' + text_at(row, {"name"});
}

// Each check returns what it found, or throws what is wrong.

std::string check_kubernetes(const client& cluster) {
  const auto version = cluster.fetch({.target = "/version"});
  auto found = "Kubernetes is " + text_at(version, {"gitVersion"});
  const auto minor = text_at(version, {"minor"}); // Some providers append a plus.
  if (parse_integer<int>(minor.substr(0, minor.find('+'))) < oldest_kubernetes)
    refuse(found + "; Troupe needs 1." + std::to_string(oldest_kubernetes) + " or newer");
  return found;
}

std::string check_kinds(const client& cluster) {
  for (const auto& info : all_kinds())
    if (info.has_status() && info.role != kind_role::history)
      (void)cluster.fetch({.target = cluster.path_of(info.id) + "?limit=1"});
  return cluster.knows(kind::version) && cluster.knows(kind::alias)
             ? "the CRDs are installed"
             : std::string{"Fission's CRDs are installed; "} + missing_version_crds;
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
    if (kind_name == "watcher")
      trouble += text_at(actor, {"state", "lastError"});
    // An environment's pool is among the overview's problems.
    if (kind_name == "pool" && std::ranges::count(text_at(actor, {"name"}), '/') > 1)
      trouble += text_at(actor, {"state", "trouble"});
    // A supervisor's error means an unreachable node, which `check_nodes` reports.
    if (!trouble.empty() && kind_name != "function" && kind_name != "supervisor")
      troubles.push_back(fmt::format("{} {}: {}", kind_name, text_at(actor, {"name"}), trouble));
  }
  refuse_if_troubled(std::move(troubles));
  return "the node's actors answer, and it follows its objects";
}

std::string check_problems(const client& node) {
  const auto overview = node.fetch({.target = "/admin/overview?seconds=1"});
  std::vector<std::string> troubles;
  for (const auto& problem : items_at(overview, {"problems"}))
    troubles.push_back(text_at(problem, {}));
  refuse_if_troubled(std::move(troubles));
  return "no disk is full, and every pool can start workers";
}

std::string check_functions(const client& node) {
  // Those in trouble come first, so one page is enough.
  const auto page = node.fetch({.target = "/admin/functions"});
  std::vector<std::string> troubles;
  for (const auto& row : items_at(page, {"functions"}))
    if (const auto state = text_at(row, {"state"});
        state == "broken" || state == "stuck" || state == "outdated")
      troubles.push_back(
          fmt::format("function {} is {}: {}", key_of(row), state, text_at(row, {"message"})));
  refuse_if_troubled(std::move(troubles));
  return "no function is broken, stuck or outdated";
}

std::string check_triggers(const client& node) {
  const auto all = node.fetch({.target = "/admin/triggers?limit=0"});
  std::vector<std::string> troubles;
  for (const auto& row : items_at(all, {"triggers"}))
    if (value_at(row, {"ready"}) == false)
      troubles.push_back(fmt::format("{} {} is not ready: {}", text_at(row, {"kind"}), key_of(row),
                                     text_at(row, {"message"})));
  refuse_if_troubled(std::move(troubles));
  return "every timer, watch and queue trigger is ready";
}

std::string check_nodes(const client& cluster) {
  const auto answer = cluster.fetch({.target = "/admin/nodes"});
  refuse_if_troubled(troubles_of_nodes(items_at(answer, {"nodes"})));
  return "the ready nodes are linked, and one holds the pool role";
}

std::string check_namespace(const client& node) {
  (void)node.fetch({.target = "/admin/sync?kind=functions&namespace=" + percent_encode(node.ns())});
  std::vector<std::string> troubles;
  for (const auto& env : node.list(kind::environment)) {
    const auto& ready = condition_of(env, "Ready");
    // `check_problems` names those whose workers fail.
    if (const auto reason = text_at(ready, {"reason"});
        text_at(ready, {"status"}) == "False" && reason != "StartFailed")
      troubles.push_back(fmt::format("environment '{}' is {}: {}", name_of(env),
                                     reason == "InvalidSpec" ? "invalid" : "not ready",
                                     text_at(ready, {"message"})));
  }
  refuse_if_troubled(std::move(troubles));
  return "the namespace " + node.ns() + " is served, and its environments are valid";
}

void run_checks(const arguments& args) {
  const client node{args};
  const auto is_cluster = node.can().hold_foreign_objects;
  if (args.is_on("pre") && !is_cluster)
    refuse("--pre checks a cluster; name one with --kube-context");
  auto checks = is_cluster ? std::vector{check_kubernetes, check_kinds, check_version, check_nodes}
                           : std::vector{check_version};
  checks.insert(checks.end(),
                {check_actors, check_problems, check_namespace, check_functions, check_triggers});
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
