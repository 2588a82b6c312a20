#include "k8s/launcher/pod_settings.hpp"

#include "workers/runtime_protocol.hpp"

namespace troupe::k8s {

std::string mapped_image(const std::string& image, const pod_settings& settings) {
  for (const auto& [from, to] : settings.image_map)
    if (image == from)
      return to;
  for (const auto& [from, to] : settings.image_map)
    if (workers::is_image_named(image, from))
      return to;
  return image;
}

} // namespace troupe::k8s
