#pragma once

#include <optional>
#include <string>
#include <string_view>

// The names of Fission's stock images, such as `ghcr.io/fission/node-env-22:1.32`.
namespace troupe::workers {

/// Whether a reference names that stock image: with no owner or with Fission as its owner, under
/// any registry and tag, and in any of Fission's variants. Another owner's image of the same name
/// holds other software.
[[nodiscard]] bool is_image_named(std::string_view image, std::string_view name);

/// The runtime of ours that a stock image stands for. `role` is `env` or `builder`.
[[nodiscard]] std::optional<std::string> runtime_for_image(std::string_view image,
                                                           std::string_view role = "env");

/// The version of its language that a name states, such as `22`. Empty if it states none.
[[nodiscard]] std::string version_in_image(std::string_view image);

} // namespace troupe::workers
