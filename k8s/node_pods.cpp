#include "k8s/node_pods.hpp"

#include "base/text.hpp"
#include "k8s/installation.hpp"

#include <algorithm>
#include <set>

namespace troupe::k8s {

namespace {

constexpr std::string_view node_labels =
    "app.kubernetes.io/name=troupe,app.kubernetes.io/component=node";

std::vector<json::value> list_nodes(const api_client& api, const std::string& ns) {
  std::vector<json::value> pods;
  for (const auto& pod : list_page(api, node_pods(ns)).objects)
    pods.push_back(parse_json(pod.json));
  return pods;
}

std::vector<json::value> search_for_nodes(const api_client& api, const std::string& likely) {
  for (const auto& ns : {std::string{}, std::string{"troupe"}, likely}) {
    try {
      if (auto pods = list_nodes(api, ns); !pods.empty() || ns.empty())
        return pods;
    } catch (const error& problem) {
      if (problem.code() != errc::forbidden)
        throw;
    }
  }
  throw error{errc::forbidden,
              "found no Troupe node where you may list pods; you need the role "
              "troupe-connect in its namespace, and that namespace in TROUPE_NAMESPACE"};
}

} // namespace

collection node_pods(const std::string& ns, const std::string& installation_name) {
  const auto instance =
      installation_name.empty() ? "" : ",app.kubernetes.io/instance=" + installation_name;
  return {"/api/v1", "pods", ns, label_selector(std::string{node_labels} + instance)};
}

role_set roles_of(const json::value& pod) {
  role_set roles;
  for (const auto which : all_roles)
    if (text_at(pod, {"metadata", "labels", "role.troupe/" + std::string{name_of(which)}}) ==
        "true")
      roles.add(which);
  return roles;
}

std::uint16_t port_of(const json::value& pod, std::string_view name) {
  for (const auto& container : items_at(pod, {"spec", "containers"}))
    for (const auto& port : items_at(container, {"ports"}))
      if (text_at(port, {"name"}) == name)
        return static_cast<std::uint16_t>(number_at(port, {"containerPort"}));
  return 0;
}

bool is_ready(const json::value& pod) {
  const auto& conditions = items_at(pod, {"status", "conditions"});
  return text_at(pod, {"metadata", "deletionTimestamp"}).empty() &&
         std::any_of(conditions.begin(), conditions.end(), [](const json::value& one) {
           return text_at(one, {"type"}) == "Ready" && text_at(one, {"status"}) == "True";
         });
}

node_pod find_node(const api_client& api, const std::string& ns, const std::string& likely) {
  const auto pods = ns.empty() ? search_for_nodes(api, likely) : list_nodes(api, ns);
  std::set<std::string> homes;
  for (const auto& pod : pods)
    homes.insert(text_at(pod, {"metadata", "namespace"}));
  if (homes.empty())
    throw error{errc::unavailable,
                "found no Troupe node in " + (ns.empty() ? "the cluster" : "the namespace " + ns) +
                    "; install the chart, or name its namespace in TROUPE_NAMESPACE"};
  if (homes.size() > 1)
    throw error{errc::unavailable, "Troupe is installed in " +
                                       join({homes.begin(), homes.end()}, " and ") +
                                       "; choose one with TROUPE_NAMESPACE"};
  const auto pod = std::max_element(pods.begin(), pods.end(), [](const auto& a, const auto& b) {
    return std::pair{is_ready(a), roles_of(a).has(role::api)} <
           std::pair{is_ready(b), roles_of(b).has(role::api)};
  });
  if (!is_ready(*pod))
    throw error{errc::unavailable,
                "no node of Troupe is ready; see 'kubectl get pods -n " + *homes.begin() + "'"};

  const auto& home = *homes.begin();
  const auto name = text_at(*pod, {"metadata", "labels", "app.kubernetes.io/instance"});
  const auto token = admin_token_of(api, home, name);
  return {{home, text_at(*pod, {"metadata", "name"})}, port_of(*pod, "admin"), token};
}

} // namespace troupe::k8s
