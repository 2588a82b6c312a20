#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// URLs, read by Boost.URL. Spaces and letters beyond ASCII are taken as people type them.
namespace troupe {

/// Escapes all but RFC 3986's unreserved characters.
[[nodiscard]] std::string percent_encode(std::string_view bytes);

[[nodiscard]] std::optional<std::string> percent_decode(std::string_view text);

/// Escapes each character that RFC 3986 does not allow where it stands.
[[nodiscard]] std::string escape_url(std::string_view url);

/// The URL without its credentials and query, either of which may be a secret.
[[nodiscard]] std::string shown_url(std::string_view url);

/// The path and query of a URL or of a request's target, decoded.
struct url_target {
  std::vector<std::string> segments; ///< Without empty ones.
  std::map<std::string, std::string, std::less<>> parameters;

  [[nodiscard]] static std::optional<url_target> parse(std::string_view url);
};

/// Empty if the URL has no such parameter.
[[nodiscard]] std::string query_parameter(std::string_view url, std::string_view name);

/// Whether what comes from the URL can be trusted to come from its host: it is `https`, or stays
/// on this machine or within a cluster.
[[nodiscard]] bool is_protected_url(std::string_view url);

/// An `http` or `https` URL, as far as it says where to connect.
struct server_url {
  bool is_tls = false;
  std::string host; ///< An IPv6 address has its brackets.
  std::string port;
  std::string path; ///< Without a last slash.

  /// Without a scheme, it is `http`. Throws `errc::bad_request` for any other kind of text.
  explicit server_url(std::string_view text);

  [[nodiscard]] std::string authority() const { return host + ':' + port; }
  [[nodiscard]] std::string text() const {
    return (is_tls ? "https://" : "http://") + authority() + path;
  }
};

} // namespace troupe
