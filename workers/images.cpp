#include "workers/images.hpp"

#include "base/text.hpp"

#include <array>

namespace troupe::workers {

namespace {

/// The pieces between slashes, without a registry, a tag or a digest.
std::vector<std::string_view> path_of(std::string_view image) {
  auto path = split(image.substr(0, image.find('@')), '/');
  if (const auto first = path.front();
      path.size() > 1 && (first == "localhost" || first.find_first_of(".:") != first.npos))
    path.erase(path.begin());
  path.back() = path.back().substr(0, path.back().find(':'));
  return path;
}

bool is_version(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos;
}

} // namespace

bool is_image_named(std::string_view image, std::string_view name) {
  const auto path = path_of(image);
  if ((path.size() > 1 && path[path.size() - 2] != "fission") || !path.back().starts_with(name))
    return false;
  const auto variant = path.back().substr(name.size());
  return variant.empty() || variant == "-debian" || variant == "-buster" ||
         (variant.starts_with('-') && is_version(variant.substr(1)));
}

std::optional<std::string> runtime_for_image(std::string_view image, std::string_view role) {
  constexpr auto runtimes_by_stem = std::to_array<std::pair<const char*, const char*>>({
#include "workers/runtimes.inc"
  });
  for (const auto& [stem, runtime] : runtimes_by_stem)
    if (is_image_named(image, std::string{stem}.append(role)))
      return runtime;
  return std::nullopt;
}

std::string version_in_image(std::string_view image) {
  const auto words = split(path_of(image).back(), '-');
  return words.size() > 1 && is_version(words.back()) ? std::string{words.back()} : "";
}

} // namespace troupe::workers
