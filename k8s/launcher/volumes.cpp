#include "k8s/launcher/volumes.hpp"

#include "k8s/launcher/pod_parts.hpp"

namespace troupe::k8s {

namespace {

constexpr const char* claim_size = "10Gi";

/// The group of our images' user. Kubernetes adds it to any other user's groups.
constexpr int volume_group = 65532;

} // namespace

std::vector<json::object> volume_claims_of(const environment& env) {
  std::vector<json::object> claims;
  if (!env.spec.owner)
    return claims;
  for (const auto& one : env.spec.owner->spec.worker->volumes) {
    auto& claim =
        claims.emplace_back(json::object{{"apiVersion", "v1"}, {"kind", "PersistentVolumeClaim"}});
    object_at(claim, {"metadata"})["name"] = one.name;
    object_at(claim, {"spec"})["accessModes"] = json::array(1, "ReadWriteOnce");
    object_at(claim, {"spec", "resources", "requests"})["storage"] = claim_size;
  }
  return claims;
}

void add_volumes(json::object& pod, const std::vector<volume>& volumes) {
  auto& spec = object_at(pod, {"spec"});
  for (std::size_t i = 0; i < volumes.size(); ++i) {
    const auto& [name, path] = volumes[i];
    const auto mount = "troupe-volume-" + std::to_string(i);
    merge(spec, {{"volumes", json::array(1, named(mount, "persistentVolumeClaim",
                                                  json::object{{"claimName", name}}))}});
    merge(main_container(spec),
          {{"volumeMounts", json::array(1, named(mount, "mountPath", json::string{path}))}});
    auto& security = object_at(spec, {"securityContext"});
    security.emplace("fsGroup", volume_group);
    security.emplace("fsGroupChangePolicy", "OnRootMismatch");

    // Most volumes attach to one machine at a time, and SQLite's locks reach no further.
    const auto label = "volume.troupe/" + name;
    object_at(pod, {"metadata", "labels"})[label] = "true";
    json::object together{{"topologyKey", "kubernetes.io/hostname"}};
    object_at(together, {"labelSelector", "matchLabels"})[label] = "true";
    constexpr const char* required = "requiredDuringSchedulingIgnoredDuringExecution";
    auto terms = items_at(spec, {"affinity", "podAffinity", required});
    terms.emplace_back(std::move(together));
    object_at(spec, {"affinity", "podAffinity"})[required] = std::move(terms);
  }
}

} // namespace troupe::k8s
