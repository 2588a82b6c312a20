#include "k8s/launcher/network_policies.hpp"

#include <spdlog/spdlog.h>

namespace troupe::k8s {

network_policies::network_policies(const api_client& api, installation ours, json::object spec)
    : ours_{std::move(ours)}, spec_{std::move(spec)},
      policies_{api,
                {"/apis/networking.k8s.io/v1", "networkpolicies", {}, ours_.selector()},
                ours_.namespaces,
                [](const object_key& key, const std::optional<failure>& refusal) {
                  if (refusal)
                    spdlog::warn("cannot make the NetworkPolicy {}: {}", key.text(),
                                 refusal->message);
                }} {}

void network_policies::cover(const std::string& ns) {
  if (!covered_.insert(ns).second)
    return;
  const auto key = key_in(ns);
  const json::object labels{{installation_label, ours_.name}};
  policies_.want(key, {{"apiVersion", "networking.k8s.io/v1"},
                       {"kind", "NetworkPolicy"},
                       {"metadata", {{"name", key.name}, {"namespace", ns}, {"labels", labels}}},
                       {"spec", spec_}});
}

void network_policies::keep_only(const std::set<std::string>& namespaces) {
  for (const auto& ns : covered_)
    if (!namespaces.contains(ns))
      policies_.drop(key_in(ns));
  std::erase_if(covered_, [&](const std::string& ns) { return !namespaces.contains(ns); });
}

object_key network_policies::key_in(const std::string& ns) const {
  return {ns, fmt::format("{}.{}-pods", ours_.name, ours_.own_namespace)};
}

} // namespace troupe::k8s
