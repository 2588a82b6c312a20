#pragma once

#include "messages/digest.hpp"
#include "messages/text.hpp"

#include <optional>
#include <string>
#include <string_view>

// How a Package names an archive in our storage. Archives are kept by content, so only the id
// counts, and a Package stays valid when the node's address changes.

namespace troupe {

inline constexpr std::string_view archive_query = "/v1/archive?id=";
inline constexpr std::string_view built_from_parameter = "&builtFrom=";

/// A build's result names the content that it was built from, so that no copy, restore or crash
/// can part the two.
[[nodiscard]] inline std::string archive_url(std::string_view id,
                                             std::string_view built_from = {}) {
  auto url = std::string{"http://storagesvc"}.append(archive_query).append(id);
  return built_from.empty() ? url : url.append(built_from_parameter).append(built_from);
}

/// What follows `marker` in a query. Empty if it is not there.
[[nodiscard]] inline std::string value_after(std::string_view marker, std::string_view url) {
  const auto start = url.find(marker);
  return std::string{
      start == std::string_view::npos ? "" : split(url.substr(start + marker.size()), '&').front()};
}

[[nodiscard]] inline std::optional<std::string> archive_id_in(std::string_view url) {
  auto id = value_after(archive_query, url);
  return is_sha256_hex(id) ? std::optional{std::move(id)} : std::nullopt;
}

[[nodiscard]] inline bool is_web_url(std::string_view text) {
  return text.starts_with("http://") || text.starts_with("https://");
}

/// The bearer token that lets a pod download or upload one archive, and do nothing else.
[[nodiscard]] inline std::string archive_grant(std::string_view admin_token, std::string_view id) {
  return hmac_sha256_hex(admin_token, std::string{archive_query}.append(id));
}

} // namespace troupe
