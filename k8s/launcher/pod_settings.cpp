#include "k8s/launcher/pod_settings.hpp"

#include "workers/images.hpp"

namespace troupe::k8s {

std::string mapped_image(const std::string& image, const pod_settings& settings) {
  for (const auto& [from, to] : settings.image_map)
    if (image == from)
      return to;
  const auto ownerless = image.substr(image.rfind('/') + 1);
  for (const auto& [from, to] : settings.image_map) {
    // Only the names of Fission's images require Fission as owner. Any other is the operator's own.
    const auto is_stock =
        workers::runtime_for_image(from) || workers::runtime_for_image(from, "builder");
    if (workers::is_image_named(is_stock ? image : ownerless, from))
      return to;
  }
  return image;
}

std::optional<finding> check_mapping(const pod_settings& settings, const runtime_spec& runtime) {
  const auto named = workers::version_in_image(runtime.image);
  const auto image = mapped_image(runtime.image, settings);
  if (named.empty() || workers::version_in_image(image) == named)
    return std::nullopt;
  return finding{finding::severity::ignored, "spec.runtime.image",
                 "'" + runtime.image + "' names version " + named + ", but runtimeImages runs " +
                     image + " in its place, whatever version that has"};
}

} // namespace troupe::k8s
