#pragma once

// A function's volumes, as PersistentVolumeClaims of the same names.

#include "base/json.hpp"
#include "resources/resources.hpp"

namespace troupe::k8s {

/// The claims to make if they are missing. They have no owner, so they outlive the function.
[[nodiscard]] std::vector<json::object> volume_claims_of(const environment& env);

/// Mounts the volumes in a pod or its template.
void add_volumes(json::object& pod, const std::vector<volume>& volumes);

} // namespace troupe::k8s
