#pragma once

#include "base/json.hpp"
#include "resources/resources.hpp"

#include <string>
#include <utility>
#include <vector>

namespace troupe::k8s {

struct pod_settings {
  std::string installation;
  std::string sidecar_image;
  json::object sidecar_resources;
  std::vector<std::string> sidecar_pull_secrets;
  std::string pull_policy;
  /// From a whole reference, or a bare name such as `python-env`, to the image to run instead.
  std::vector<std::pair<std::string, std::string>> image_map;
  std::string public_key = {};
  std::string function_url = {}; ///< Of the function listener. Empty if there is none.
};

[[nodiscard]] std::string mapped_image(const std::string& image, const pod_settings& settings);

/// Warns if an image's name states a version that the image mapped to it may not have.
[[nodiscard]] std::optional<finding> check_mapping(const pod_settings& settings,
                                                   const runtime_spec& runtime);

} // namespace troupe::k8s
