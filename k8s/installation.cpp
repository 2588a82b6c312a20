#include "k8s/installation.hpp"

#include "base/text.hpp"
#include "base/url.hpp"

#include <spdlog/spdlog.h>

namespace troupe::k8s {

namespace {

constexpr std::string_view keys_type = "troupe/keys";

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

void check_access(const api_client& api, const std::string& ns, role_set roles) {
  std::vector<collection> needed;
  if (roles.has(role::pool))
    needed = {{"/api/v1", "pods", ns}, {"/apis/apps/v1", "deployments", ns}};
  for (const auto& info : all_kinds())
    if (info.role != kind_role::history)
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
    // The patch names the version, so that of two nodes that start together only one succeeds.
    const json::object version{
        {"resourceVersion", text_at(secret, {"metadata", "resourceVersion"})}};
    secret = parse_json(api.fetch(patch(patch_type::merge, keys_path(ours.own_namespace, ours.name),
                                        json::object{{"metadata", version}, {"data", missing}})));
  }
  return {value_in(secret, "admin-token"), value_in(secret, "revision-key")};
}

} // namespace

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

std::string admin_token_of(const api_client& api, const std::string& ns,
                           const std::string& installation_name) {
  return value_in(parse_json(api.fetch({.target = keys_path(ns, installation_name)})),
                  "admin-token");
}

} // namespace troupe::k8s
