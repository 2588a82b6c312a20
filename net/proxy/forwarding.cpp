#include "net/proxy/forwarding.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "net/io/sockets.hpp"

#include "resources/credentials.hpp"
#include <algorithm>
#include <array>

namespace troupe::net {

namespace {

/// `prefix` is in lower case. CGI and WSGI read `_` as `-`, so we must too.
bool starts_like(std::string_view name, std::string_view prefix) {
  return name.size() >= prefix.size() &&
         std::equal(prefix.begin(), prefix.end(), name.begin(), [](char wanted, char found) {
           return wanted == (found == '_' ? '-' : to_lower(found));
         });
}

bool is_named(std::string_view name, std::string_view wanted) {
  return name.size() == wanted.size() && starts_like(name, wanted);
}

/// Functions trust these headers, so only the router may set them. An insider may name keys.
bool is_routers_own(std::string_view name, bool is_from_insider) {
  if (starts_like(name, "x-troupe-"))
    return starts_like(name, "x-troupe-auth-") || is_named(name, "x-troupe-turn") ||
           (!is_from_insider &&
            (is_named(name, "x-troupe-key") || is_named(name, "x-troupe-chain")));
  constexpr std::string_view prefix = "x-fission-";
  if (!starts_like(name, prefix))
    return false;
  name.remove_prefix(prefix.size());
  constexpr std::array<std::string_view, 7> owned{
      "function-name", "function-namespace", "function-uid",  "function-resourceversion",
      "full-url",      "request-id",         "client-address"};
  return starts_like(name, "params-") || starts_like(name, "invocation-") ||
         std::any_of(owned.begin(), owned.end(), [&](auto own) { return is_named(name, own); });
}

bool is_withheld(const forwarded_request& call, std::string_view name, std::string_view value) {
  if (is_named(name, "authorization"))
    return call.is_admin ||
           (call.needs_api_key && bearer_token(value).starts_with(credential_prefix));
  return is_routers_own(name, call.is_admin) ||
         (call.is_admin && is_named(name, "x-troupe-show-cookies")) ||
         (call.needs_api_key && is_named(name, "x-api-key")) ||
         (!call.trace_parent.empty() && is_named(name, "traceparent"));
}

/// Some proxies write `192.0.2.1:80` or `[::1]:80`.
std::string_view without_port(std::string_view address) {
  if (address.starts_with('['))
    return address.substr(1, address.find(']') - 1);
  return std::ranges::count(address, ':') == 1 ? address.substr(0, address.find(':')) : address;
}

bool describes_origin(std::string_view name) {
  return starts_like(name, "x-forwarded-") || is_named(name, "forwarded") ||
         is_named(name, "x-real-ip");
}

void write_request_line(std::string_view method, std::string_view path, std::string_view query,
                        std::string& out) {
  out.append(method).append(" ").append(path).append(query).append(" HTTP/1.1\r\n");
}

void write_variable(const path_template::variable& variable, std::string& out) {
  out += "X-Fission-Params-";
  bool starts_word = true;
  for (const char c : variable.name) {
    out += starts_word ? to_upper(c) : to_lower(c);
    starts_word = c == '-';
  }
  out += ": ";
  for (const char c : variable.value) {
    if (c == request_path::escaped_slash)
      out += '/';
    else if (is_control(c)) // A decoded line break would start a header of the caller's choice.
      out += percent_encode({&c, 1});
    else
      out += c;
  }
  out += "\r\n";
}

} // namespace

std::optional<request_target> split_target(const message_head& request) {
  request_target target{request.host, request.target, {}};
  if (!target.path.starts_with('/')) {
    if (!starts_like(target.path, "http://") && !starts_like(target.path, "https://"))
      return std::nullopt;
    target.path.remove_prefix(target.path.find("//") + 2);
    target.host = target.path.substr(0, target.path.find_first_of("/?"));
    target.path.remove_prefix(target.host.size());
  }
  if (const auto mark = target.path.find('?'); mark != std::string_view::npos) {
    target.query = target.path.substr(mark);
    target.path = target.path.substr(0, mark);
  }
  if (target.path.empty())
    target.path = "/";
  return target;
}

std::string_view forwarded_path(const trigger_spec& trigger, std::string_view path) {
  if (trigger.path.reach() == path_template::extent::exact)
    return "/";
  if (trigger.keep_prefix || trigger.path.has_variables())
    return path;
  return strip_segments(path, trigger.path.depth());
}

std::string_view strip_segments(std::string_view path, std::size_t count) {
  for (; count > 0 && !path.empty(); --count)
    path.remove_prefix(std::min(path.find('/', 1), path.size()));
  return path.empty() ? "/" : path;
}

std::string normalized_path(std::string_view path, bool resolves_parents) {
  auto decoded = percent_decode(path.substr(0, path.find('#'))).value_or(std::string{path});
  std::ranges::replace(decoded, '\\', '/');
  std::vector<std::string_view> clean;
  for (auto segment : split(decoded, '/')) {
    segment = segment.substr(0, segment.find(';'));
    if (segment == ".." && resolves_parents)
      clean.resize(clean.size() - (clean.empty() ? 0 : 1));
    else if (!segment.empty() && segment != ".")
      clean.push_back(segment);
  }
  std::string normal;
  for (const auto segment : clean)
    normal.append("/").append(segment);
  return normal.empty() ? "/" : normal;
}

bool is_load_path(std::string_view path) {
  if (path.find_first_of("zZ%") == std::string_view::npos)
    return false;
  return is_any_of(normalized_path(path), {"/specialize", "/v2/specialize"});
}

std::string_view client_request_id(const message_head& request) {
  const auto id = request.find(request_id_header);
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  return id.size() <= 192 && std::all_of(id.begin(), id.end(), is_visible) ? id : "";
}

std::string_view original_client(const message_head& request, std::string_view peer,
                                 const address_ranges& trusted) {
  std::vector<std::string_view> hops;
  for (const auto& header : request.headers)
    if (equal_ignoring_case(header.name, "x-forwarded-for"))
      for (const auto hop : split(header.value, ','))
        hops.push_back(without_port(trim(hop)));
  for (; !hops.empty() && trusted.contains(peer); hops.pop_back())
    peer = hops.back();
  return peer;
}

bool can_carry(std::string_view name, std::string_view value) {
  constexpr std::string_view symbols = "!#$%&'*+-.^_`|~";
  constexpr auto reserved = std::to_array<std::string_view>(
      {"connection", "content-length", "expect", "host", "keep-alive", "proxy-connection", "te",
       "trailer", "transfer-encoding", "upgrade"});
  const auto is_token = [&](char c) {
    return is_alphanumeric(c) || symbols.find(c) != std::string_view::npos;
  };
  return !name.empty() && std::ranges::all_of(name, is_token) &&
         std::ranges::none_of(reserved, [&](auto one) { return equal_ignoring_case(one, name); }) &&
         std::ranges::none_of(value, [](char c) { return is_control(c) && c != '\t'; });
}

std::string identity_of_function(std::string_view name) {
  std::string lines = "X-Troupe-Auth-Type: function\r\n";
  append_header(lines, "X-Troupe-Auth-Subject", name);
  return lines;
}

void write_function_request(const forwarded_request& call, std::string& out) {
  write_request_line(call.request.method, call.path, call.target.query, out);
  bool names_its_host = false;
  bool names_its_scheme = false;
  std::string earlier_hops;
  for (const auto& [name, value, is_hop_by_hop] : call.request.headers) {
    if (is_hop_by_hop || is_withheld(call, name, value))
      continue;
    if (describes_origin(name)) {
      // A proxy passes on a client's `X_Forwarded_For` as any other header.
      if (!call.is_from_trusted_proxy || name.find('_') != std::string_view::npos)
        continue;
      if (is_named(name, "x-forwarded-for")) {
        earlier_hops.append(value).append(", ");
        continue;
      }
      names_its_host |= is_named(name, "x-forwarded-host") || is_named(name, "forwarded");
      names_its_scheme |= is_named(name, "x-forwarded-proto");
    }
    const auto is_functions_login = call.is_admin && is_named(name, "x-troupe-authorization");
    append_header(out, is_functions_login ? "Authorization" : name, value);
  }
  for (const auto& variable : call.variables)
    write_variable(variable, out);
  out.append("X-Fission-Full-Url: ").append(call.target.path).append(call.target.query);
  out.append("\r\nX-Forwarded-For: ").append(earlier_hops).append(call.client_address);
  if (!names_its_host && !call.target.host.empty()) {
    out.append("\r\nX-Forwarded-Host: ").append(call.target.host);
    out.append("\r\nForwarded: host=").append(call.target.host).append(";");
  }
  if (!names_its_scheme)
    out += call.is_secure ? "\r\nX-Forwarded-Proto: https" : "\r\nX-Forwarded-Proto: http";
  out += "\r\n";
  append_header(out, request_id_header, call.request_id);
  out += call.identity;
  if (!call.trace_parent.empty())
    append_header(out, "traceparent", call.trace_parent);
  if (!call.proxied_client.empty())
    append_header(out, "X-Fission-Client-Address", call.proxied_client);
  if (call.request.is_websocket)
    out += websocket_headers;
}

void write_replayed_request(const message_head& request, std::string_view trace_parent,
                            std::string& out) {
  write_request_line(request.method, request.target, {}, out);
  for (const auto& header : request.headers)
    if (trace_parent.empty() || !is_named(header.name, "traceparent"))
      append_header(out, header.name, header.value);
  if (!trace_parent.empty())
    append_header(out, "traceparent", trace_parent);
}

void write_function_identity(const resolved_function& function, std::string& out) {
  const auto& meta = function.meta();
  append_header(out, "X-Fission-Function-Name", meta.key.name);
  append_header(out, "X-Fission-Function-Namespace", meta.key.ns);
  append_header(out, "X-Fission-Function-Uid", meta.uid);
  append_header(out, "X-Fission-Function-Resourceversion", meta.resource_version);
}

void write_location(const function_spec& function, const call_route& route, const endpoint& worker,
                    std::string& out) {
  if (function.handler->is_app() && !route.host.empty())
    append_header(out, "Host", route.host);
  else
    append_header(out, "Host", authority_of(worker));
  if (function.is_server() && !route.mount.empty())
    append_header(out, "X-Forwarded-Prefix", route.mount);
}

void write_plain_request(const message_head& request, const request_target& target,
                         std::string& out) {
  write_request_line(request.method, target.path, target.query, out);
  for (const auto& [name, value, is_hop_by_hop] : request.headers)
    if (!is_hop_by_hop)
      append_header(out, name, value);
}

void write_status_line(const message_head& response, std::string& out) {
  std::array<char, 3> status{};
  std::to_chars(status.begin(), status.end(), response.status);
  out.append("HTTP/1.1 ").append(status.data(), status.size()).append(" ");
  out.append(response.reason).append("\r\n");
}

void write_response_headers(const message_head& response, std::string_view request_id,
                            const std::optional<std::string>& cors_headers, std::string& out) {
  bool forbids_sniffing = false;
  bool covers_origin = false;
  for (const auto& [name, value, is_hop_by_hop] : response.headers) {
    if (is_hop_by_hop || (!request_id.empty() && is_named(name, "x-fission-request-id")) ||
        (cors_headers && starts_like(name, "access-control-")))
      continue;
    forbids_sniffing = forbids_sniffing || is_named(name, "x-content-type-options");
    covers_origin = covers_origin ||
                    (is_named(name, "access-control-allow-origin") && value == "*") ||
                    (is_named(name, "vary") && equal_ignoring_case(value, "origin"));
    append_header(out, name, value);
  }
  if (cors_headers)
    out += *cors_headers;
  if (!forbids_sniffing)
    out += "X-Content-Type-Options: nosniff\r\n";
  if (!request_id.empty())
    append_header(out, request_id_header, request_id);
  if (!covers_origin && (cors_headers || !request_id.empty()))
    out += "Vary: Origin\r\n";
}

void write_content_length(std::uint64_t length, std::string& out) {
  std::array<char, 20> digits{};
  append_header(out, "Content-Length",
                {digits.begin(), std::to_chars(digits.begin(), digits.end(), length).ptr});
}

} // namespace troupe::net
