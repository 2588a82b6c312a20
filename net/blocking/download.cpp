#include "net/blocking/download.hpp"

#include "messages/build_info.hpp"
#include "messages/digest.hpp"
#include "messages/text.hpp"
#include "net/blocking/tls.hpp"
#include "net/io/files.hpp"
#include "net/io/sockets.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

constexpr int max_redirects = 10;
constexpr duration silence_limit = 1min;

struct url_parts {
  std::string scheme; ///< With its `://`.
  std::string credentials;
  std::string authority;
  std::string target;

  explicit url_parts(std::string_view url) {
    url = url.substr(0, url.find('#'));
    const auto scheme_end = url.find("://");
    scheme = url.substr(0, scheme_end == std::string_view::npos ? 0 : scheme_end + 3);
    url.remove_prefix(scheme.size());
    std::transform(scheme.begin(), scheme.end(), scheme.begin(), to_lower);
    authority = url.substr(0, url.find_first_of("/?"));
    url.remove_prefix(authority.size());
    if (const auto at = authority.rfind('@'); at != std::string::npos) {
      credentials = authority.substr(0, at);
      authority.erase(0, at + 1);
    }
    target = url.starts_with('/') ? "" : "/";
    for (const char c : url)
      target += c > ' ' && c <= '~' ? std::string{c} : percent_encode({&c, 1});
  }

  [[nodiscard]] std::string path() const { return target.substr(0, target.find('?')); }
};

std::string resolve_location(const url_parts& base, std::string_view location) {
  if (location.find(':') < location.find_first_of("/?#"))
    return std::string{location};
  if (location.starts_with("//"))
    return base.scheme + std::string{location.substr(2)};
  const auto origin =
      base.scheme + (base.credentials.empty() ? "" : base.credentials + '@') + base.authority;
  const auto path = location.substr(0, location.find_first_of("?#"));
  const auto full =
      path.empty() ? fs::path{base.path()} : fs::path{base.path()}.parent_path() / path;
  return origin + (path.starts_with('/') ? full : full.lexically_normal()).string() +
         std::string{location.substr(path.size())};
}

wait_limit unless_silent(const wait_limit& limit) {
  return {std::min(limit.deadline, steady_clock::now() + silence_limit), limit.stop};
}

} // namespace

std::string shown_url(std::string_view url) {
  const url_parts parts{url};
  return parts.scheme + parts.authority + parts.path();
}

http_stream request_url(std::string_view url, client_request request, const wait_limit& limit) {
  const url_parts parts{url};
  if ((parts.scheme != "http://" && parts.scheme != "https://") || parts.authority.empty())
    throw error{errc::bad_request, "'" + shown_url(url) + "' is not an http or https URL"};
  const server_url server{parts.scheme + parts.authority};
  request.target = parts.target;
  request.headers.emplace_back("User-Agent", std::string{"troupe/"}.append(this_build().version));
  if (!parts.credentials.empty())
    request.headers.emplace_back(
        "Authorization",
        "Basic " + base64_encode(percent_decode(parts.credentials).value_or(parts.credentials) +
                                 (parts.credentials.find(':') == std::string::npos ? ":" : "")));
  std::unique_ptr<byte_stream> connection =
      socket_stream::connect(resolve(server.authority), limit);
  if (server.is_tls)
    connection = tls_client{{}}.secure(std::move(connection), server.host);
  return send_request(std::move(connection), parts.authority, request);
}

http_stream open_url(std::string url, const wait_limit& limit) {
  const auto subject = "cannot download " + shown_url(url) + ": ";
  try {
    for (int redirects = 0; redirects <= max_redirects; ++redirects) {
      auto response = request_url(url, {}, unless_silent(limit));
      const auto status = response.head().status;
      const auto location = trim(response.head().find("Location"));
      if (status / 100 == 2)
        return response;
      if (status / 100 != 3 || location.empty())
        throw error{errc::load_failed, "the server answered " + std::to_string(status) + ' ' +
                                           std::string{reason_phrase(status)}};
      const url_parts from{url};
      url = resolve_location(from, location);
      if (from.scheme == "https://" && url_parts{url}.scheme == "http://")
        throw error{errc::load_failed, "it redirects from https to " + shown_url(url)};
    }
    throw error{errc::load_failed,
                "it redirects more than " + std::to_string(max_redirects) + " times"};
  } catch (const error& problem) {
    throw error{errc::load_failed, subject + problem.what()};
  }
}

std::string save_body(http_stream& response, const file_descriptor& file, std::uint64_t max_bytes,
                      const wait_limit& limit) {
  sha256 hash;
  std::uint64_t size = 0;
  const auto read = [&](std::string& piece) {
    try {
      response.set_limit(unless_silent(limit));
      return response.read_some(piece);
    } catch (const error& problem) {
      throw error{errc::load_failed, "the download was cut short after " + std::to_string(size) +
                                         " bytes: " + problem.what()};
    }
  };
  for (std::string piece; read(piece); piece.clear()) {
    size += piece.size();
    if (size > max_bytes)
      throw error{errc::too_large, "the download exceeds " + std::to_string(max_bytes) +
                                       " bytes, the limit that --max-archive-bytes sets"};
    hash.add(piece);
    write_all(file, piece);
  }
  return hash.hex();
}

} // namespace troupe::net
