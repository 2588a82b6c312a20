#include "k8s/installation.hpp"

#include "messages/text.hpp"

#include <spdlog/spdlog.h>

#include <set>

namespace troupe::k8s {

namespace {

constexpr std::string_view keys_type = "troupe/keys";
constexpr std::string_view node_labels =
    "app.kubernetes.io/name=troupe,app.kubernetes.io/component=node";

std::string keys_path(const std::string& ns, const std::string& installation_name) {
  return collection_of(kind::secret).path_of({ns, installation_name + "-keys"});
}

std::string value_in(const json::value& secret, std::string_view key) {
  return std::string{trim(base64_decode(text_at(secret, {"data", key})).value_or(""))};
}

json::value get_or_create_keys(const api_client& api, const installation& ours) {
  try {
    return parse_json(api.fetch({.target = keys_path(ours.own_namespace, ours.name)}));
  } catch (const error& problem) {
    if (problem.code() != errc::not_found)
      throw;
  }
  const json::object secret{{"metadata", {{"name", ours.name + "-keys"}}}, {"type", keys_type}};
  return parse_json(api.fetch(with_json(
      "POST", collection_of(kind::secret, ours.own_namespace).path(), json::serialize(secret))));
}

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

void check_access(const api_client& api, const std::string& ns, role_set roles) {
  std::vector<collection> needed;
  if (roles.has(role::pool))
    needed = {{"/api/v1", "pods", ns}, {"/apis/apps/v1", "deployments", ns}};
  for (const auto& info : all_kinds)
    needed.push_back(collection_of(info.id, ns));
  for (const auto& objects : needed) {
    try {
      (void)list_page(api, objects, {}, 1);
    } catch (const error& problem) {
      if (problem.code() != errc::not_found)
        throw;
      throw error{errc::not_found, "the cluster does not know " + objects.plural +
                                       "; install the CRDs with 'kubectl apply -f deploy/crds'"};
    }
  }
}

installation_keys read_or_fill_keys(const api_client& api, const installation& ours,
                                    const installation_keys& fresh) {
  auto secret = get_or_create_keys(api, ours);
  json::object missing;
  for (const auto& [key, value] :
       {std::pair{"admin-token", fresh.admin_token}, {"revision-key", fresh.revision_key}})
    if (value_in(secret, key).empty())
      missing[key] = base64_encode(value);
  if (!missing.empty()) {
    // With the version, so that of two nodes that start together only one succeeds.
    const json::object version{
        {"resourceVersion", text_at(secret, {"metadata", "resourceVersion"})}};
    secret = parse_json(api.fetch(patch(patch_type::merge, keys_path(ours.own_namespace, ours.name),
                                        json::object{{"metadata", version}, {"data", missing}})));
  }
  return {value_in(secret, "admin-token"), value_in(secret, "revision-key")};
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

std::string installation::selector() const {
  return label_selector(std::string{installation_label}.append("=").append(name));
}

collection collection_of(kind what, std::string ns) {
  const auto& info = info_of(what);
  collection objects{std::string{info.api_root()}, std::string{info.plural}, std::move(ns)};
  if (what == kind::secret)
    objects.selector =
        "fieldSelector=" + percent_encode("type!=kubernetes.io/service-account-token,"
                                          "type!=helm.sh/release.v1,type!=" +
                                          std::string{keys_type});
  if (what == kind::config_map)
    objects.selector = label_selector('!' + std::string{position_label});
  return objects;
}

std::vector<std::string> accessible_namespaces(const api_client& api, const installation& ours,
                                               role_set roles) {
  std::vector<std::string> open;
  for (const auto& ns : ours.namespaces) {
    try {
      check_access(api, ns, roles);
      open.push_back(ns);
    } catch (const error& problem) {
      if (problem.code() != errc::forbidden || (open.empty() && ns == ours.namespaces.back()))
        throw;
      spdlog::warn("not serving the namespace {} until the next start: {}", ns, problem.what());
    }
  }
  return open;
}

installation_keys establish_keys(const api_client& api, const installation& ours,
                                 const installation_keys& fresh) {
  try {
    return read_or_fill_keys(api, ours, fresh);
  } catch (const error& problem) {
    if (problem.code() != errc::conflict && problem.code() != errc::already_exists)
      throw;
    return read_or_fill_keys(api, ours, fresh); // Another node was first.
  }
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

  node_pod node{{*homes.begin(), text_at(*pod, {"metadata", "name"})}, port_of(*pod, "admin"), {}};
  const auto name = text_at(*pod, {"metadata", "labels", "app.kubernetes.io/instance"});
  node.admin_token =
      value_in(parse_json(api.fetch({.target = keys_path(node.key.ns, name)})), "admin-token");
  return node;
}

} // namespace troupe::k8s
