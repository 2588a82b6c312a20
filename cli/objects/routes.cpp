#include "cli/objects/routes.hpp"

#include "cli/output.hpp"
#include "dispatch/route_table.hpp"
#include "resources/routes.hpp"

namespace troupe::cli {

namespace {

/// The namespaces that the installation serves: empty for all, and nothing if no node answers. A
/// cluster's other namespaces may belong to Fission, or to another installation.
std::optional<json::array> served_namespaces(const client& node) {
  if (node.specs() != nullptr || !node.can().hold_foreign_objects)
    return json::array{};
  try {
    return items_at(node.fetch({.target = "/admin/installation"}), {"namespaces"});
  } catch (const error&) {
    return std::nullopt; // Objects can be written while no node runs.
  }
}

std::map<object_key, http_trigger> stored_routes(const client& node, const json::array& served) {
  std::map<object_key, http_trigger> routes;
  for (const auto& object : node.list_visible(kind::http_trigger))
    if (const auto key = key_of(object.as_object());
        served.empty() || std::ranges::count(served, json::value(key.ns)) > 0)
      if (auto route = read_route(object.as_object()); can_be_served(route))
        routes.emplace(key, std::move(route));
  return routes;
}

bool hides(const http_trigger& older, const http_trigger& other) {
  return address_of(older.spec) == address_of(other.spec) && share_a_method(older, other) &&
         dispatch::is_older(older, other);
}

} // namespace

http_trigger read_route(const json::object& trigger) {
  auto route = parse_as<http_trigger>(kind::http_trigger, json::serialize(trigger));
  // A spec file may leave its namespace open.
  std::erase_if(route.findings,
                [](const finding& one) { return one.field.starts_with("metadata"); });
  return route;
}

std::map<object_key, std::string> conflicts_in(const client& node,
                                               const std::vector<rollout::step>& steps) {
  std::map<object_key, const rollout::step*> ours;
  for (const auto& one : steps)
    if (one.what == kind::http_trigger)
      ours[key_of(one.object)] = &one;
  if (ours.empty())
    return {};
  const auto served = served_namespaces(node);
  const auto stored = stored_routes(node, served.value_or(json::array{}));
  std::map<std::string, std::vector<object_key>> others_at;
  for (const auto& [key, route] : stored)
    if (!ours.contains(key))
      others_at[address_of(route.spec)].push_back(key);

  std::map<object_key, std::string> conflicts;
  for (const auto& [key, step] : ours) {
    if (step->does == rollout::action::remove)
      continue;
    const auto wanted = read_route(step->object);
    const auto before = stored.find(key);
    for (const auto& other_key : others_at[address_of(wanted.spec)]) {
      const auto& other = stored.at(other_key);
      // A route that already wins this conflict may still be updated.
      if (!share_a_method(wanted, other) ||
          (before != stored.end() && hides(before->second, other)))
        continue;
      auto message = "trigger '" + other_key.name + "' in namespace " + other_key.ns +
                     " already has this host, path and method";
      if (served || other_key.ns == key.ns)
        conflicts[key] = std::move(message);
      else
        warn("route '" + key.name + "': " + message + ", and no node said whether it serves that");
    }
  }
  return conflicts;
}

std::string tie_group_of(const http_trigger& route) {
  auto group = route.spec.host + ' ' + route.spec.path.specificity();
  for (const auto& [is_variable, text] : route.spec.path.steps()) {
    if (is_variable)
      break;
    group.append("/").append(text);
  }
  return group;
}

} // namespace troupe::cli
