#include "cli/objects/builds.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/output.hpp"
#include "k8s/client/api_client.hpp"
#include "resources/builds.hpp"

#include <thread>

namespace troupe::cli {

namespace {

/// Outlasts a restart of the node, or a failover.
constexpr duration outage_limit = 1min;

package read_package(const json::object& object) {
  return parse_as<package>(kind::package, json::serialize(object));
}

} // namespace

void print_build_log(const client& node, const std::string& name, bool follow,
                     const interruption& check) {
  auto log = node.open({.target = "/admin/builds/" + percent_encode(node.ns()) + '/' +
                                  percent_encode(name) + (follow ? "?follow=true" : "")});
  const auto await_line = [&] {
    while (check && !log.has_line(300ms))
      check();
    return true;
  };
  await_line();
  for_each_line(log, [&](const json::value& line) {
    say(text_at(line, {"text"}));
    return await_line();
  });
}

void request_build(const client& node, const std::string& name) {
  const auto written =
      node.fetch(k8s::patch(k8s::patch_type::merge, node.path_of(kind::package, name) + "/status",
                            json::object{{"status", {{"buildstatus", "pending"}}}}));
  node.await_effect(kind::package, name, text_at(written, {"metadata", "resourceVersion"}));
  say("Package '" + name + "' is being rebuilt");
}

std::string build_failure_of(const json::object& stored) {
  const auto code = read_package(stored);
  const auto& build = code.spec.build;
  if (!build || !is_build_over(code) || build->status.phase != build_phase::failed)
    return "";
  return "Package '" + code.meta.key.name + "' failed to build: " + build->status.message;
}

bool is_source_bypassed(const json::object& stored) {
  if (text_at(stored, {"status", "buildstatus"}) != "none")
    return false;
  const auto code = read_package(stored);
  return code.spec.build && code.spec.deployment && is_build_over(code);
}

json::object await_build(const client& node, const std::string& name, const interruption& check) {
  auto stored = node.get(kind::package, name);
  const auto was_over = is_build_over(read_package(stored));
  for (auto give_up_at = never; !is_build_over(read_package(stored));) {
    try {
      print_build_log(node, name, true, check);
      stored = node.get(kind::package, name);
      give_up_at = never;
    } catch (const error& problem) {
      give_up_at = std::min(give_up_at, steady_clock::now() + outage_limit);
      if (problem.code() != errc::unavailable || give_up_at <= steady_clock::now())
        throw;
    }
    if (!is_build_over(read_package(stored)))
      std::this_thread::sleep_for(1s);
  }

  if (const auto why = build_failure_of(stored); !why.empty())
    throw error{errc::load_failed, why + (was_over ? failed_build_advice : "")};
  const auto build = read_package(stored).spec.build;
  node.await_effect(kind::package, name, text_at(stored, {"metadata", "resourceVersion"}));
  if (!was_over && build && build->status.phase == build_phase::succeeded)
    say("Package '" + name + "' built");
  return stored;
}

} // namespace troupe::cli
