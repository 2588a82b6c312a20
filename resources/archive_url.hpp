#pragma once

#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <optional>
#include <string>
#include <string_view>

// How a Package names an archive in our storage. Archives are kept by content, so only the id
// counts, and a Package stays valid when the node's address changes.

namespace troupe {

inline constexpr std::string_view archive_query = "/v1/archive?id=";
inline constexpr std::string_view built_from_parameter = "builtFrom";

/// A build's result names the content that it was built from, so that no copy, restore or crash can
/// separate the two.
[[nodiscard]] inline std::string archive_url(std::string_view id,
                                             std::string_view built_from = {}) {
  auto url = std::string{"http://storagesvc"}.append(archive_query).append(id);
  return built_from.empty()
             ? url
             : url.append("&").append(built_from_parameter).append("=").append(built_from);
}

[[nodiscard]] inline std::optional<std::string> archive_id_in(std::string_view url) {
  auto id = url.find(archive_query) == std::string_view::npos ? "" : query_parameter(url, "id");
  return is_sha256_hex(id) ? std::optional{std::move(id)} : std::nullopt;
}

[[nodiscard]] inline bool is_web_url(std::string_view text) {
  return text.starts_with("http://") || text.starts_with("https://");
}

} // namespace troupe
