#include "base/url.hpp"

#include "base/failure.hpp"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url_view.hpp>
#include <fmt/core.h>

namespace troupe {

namespace urls = boost::urls;

std::string percent_encode(std::string_view bytes) {
  return urls::encode(bytes, urls::unreserved_chars);
}

std::optional<std::string> percent_decode(std::string_view text) {
  const auto escaped = urls::make_pct_string_view(text);
  return escaped ? std::optional{escaped->decode()} : std::nullopt;
}

std::string escape_url(std::string_view url) {
  constexpr auto allowed = urls::unreserved_chars + ":/?#!$&'()*+,;=";
  const auto slashes = url.find("://");
  const auto host_end =
      url.starts_with('/') || slashes == url.npos ? 0 : url.find_first_of("/?#", slashes + 3);
  const auto host_start = url.substr(0, host_end).rfind('@') + 1;
  std::string escaped;
  for (std::size_t i = 0; i < url.size(); ++i) {
    const auto c = url[i];
    const auto is_kept = allowed(c) || (c == '@' && i + 1 >= host_start) ||
                         (c == '%' && percent_decode(url.substr(i, 3))) ||
                         ((c == '[' || c == ']') && i >= host_start && i < host_end);
    escaped += is_kept ? std::string{c} : percent_encode({&c, 1});
  }
  return escaped;
}

std::string shown_url(std::string_view url) {
  const auto escaped = escape_url(url.substr(0, url.find_first_of("?#")));
  const auto parsed = urls::parse_uri(escaped);
  if (!parsed || !parsed->has_authority())
    return escaped.substr(escaped.rfind('@') + 1);
  return fmt::format("{}://{}{}", std::string{parsed->scheme()},
                     std::string{parsed->encoded_host_and_port()},
                     std::string{parsed->encoded_path()});
}

std::optional<url_target> url_target::parse(std::string_view url) {
  const auto escaped = escape_url(url);
  const auto parsed =
      url.starts_with('/') ? urls::parse_origin_form(escaped) : urls::parse_uri_reference(escaped);
  if (!parsed || !percent_decode(url))
    return std::nullopt;
  url_target target;
  for (const auto segment : parsed->encoded_segments())
    if (!segment.empty())
      target.segments.push_back(segment.decode());
  urls::encoding_opts as_in_forms;
  as_in_forms.space_as_plus = true;
  for (const auto& one : parsed->encoded_params())
    target.parameters[one.key.decode(as_in_forms)] = one.value.decode(as_in_forms);
  return target;
}

std::string query_parameter(std::string_view url, std::string_view name) {
  return url_target::parse(url).value_or(url_target{}).parameters[std::string{name}];
}

bool is_protected_url(std::string_view url) {
  const auto parsed = urls::parse_uri(url);
  if (!parsed || parsed->encoded_host().empty())
    return false;
  const auto host = parsed->host();
  const auto is_near = parsed->host_ipv4_address().is_loopback() || host == "[::1]" ||
                       host == "localhost" || host.ends_with(".svc") ||
                       host.ends_with(".svc.cluster.local");
  return parsed->scheme_id() == urls::scheme::https ||
         (parsed->scheme_id() == urls::scheme::http && is_near);
}

server_url::server_url(std::string_view text) {
  const auto has_scheme = text.find("://") != std::string_view::npos;
  const auto escaped = escape_url((has_scheme ? "" : "http://") + std::string{text});
  const auto parsed = urls::parse_uri(escaped);
  is_tls = parsed && parsed->scheme_id() == urls::scheme::https;
  if (!parsed || (!is_tls && parsed->scheme_id() != urls::scheme::http) ||
      parsed->encoded_host().empty())
    throw error{errc::bad_request,
                fmt::format("'{}' is not an http or https URL", shown_url(text))};
  host = std::string{parsed->encoded_host()};
  port = parsed->port().empty() ? (is_tls ? "443" : "80") : std::string{parsed->port()};
  path = std::string{parsed->encoded_path()};
  path.erase(path.find_last_not_of('/') + 1);
}

} // namespace troupe
