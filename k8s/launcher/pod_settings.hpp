#pragma once

#include "messages/json.hpp"

#include <string>
#include <utility>
#include <vector>

namespace troupe::k8s {

struct pod_settings {
  std::string installation;
  std::string agent_image;
  json::object agent_resources;
  std::vector<std::string> agent_pull_secrets;
  std::string pull_policy;
  /// From a whole reference, or a bare name such as `python-env`, to the image to run instead.
  std::vector<std::pair<std::string, std::string>> image_map;
  std::string public_key = {};
};

[[nodiscard]] std::string mapped_image(const std::string& image, const pod_settings& settings);

} // namespace troupe::k8s
