#include "net/proxy/admin_access.hpp"

#include "messages/archive_url.hpp"
#include "messages/session_token.hpp"

namespace troupe::net {

namespace {

bool is_archive_grant(const message_head& request, std::string_view token,
                      std::string_view admin_token) {
  const auto id =
      request.target.starts_with(archive_query) ? request.target.substr(archive_query.size()) : "";
  return (request.method == "GET" || request.method == "POST") && is_sha256_hex(id) &&
         equal_secrets(token, archive_grant(admin_token, id));
}

/// A page can point its own host's name at us, and its browser then lets it read what we answer.
bool may_be_rebound(const message_head& request, std::string_view host) {
  const auto is_browser = request.find("User-Agent").starts_with("Mozilla/") ||
                          !request.find("Origin").empty() ||
                          !request.find("Sec-Fetch-Site").empty();
  const auto name = host.substr(0, host.find(':'));
  return is_browser && !name.starts_with('[') && !equal_ignoring_case(name, "localhost") &&
         name.find_first_not_of("0123456789.") != std::string_view::npos;
}

bool is_open_to_all(const message_head& request, const request_target& target) {
  if (request.method != "GET" && request.method != "HEAD")
    return false;
  if (target.path == "/metrics")
    return !may_be_rebound(request, target.host);
  return target.path == "/" || target.path == "/console" || target.path.starts_with("/console/");
}

answer unauthorized(std::string_view why) {
  auto refusal = status_answer(401, "Unauthorized", why);
  append_header(refusal.headers, "WWW-Authenticate", "Bearer");
  return refusal;
}

} // namespace

std::optional<answer> refusal_of_admin_request(const message_head& request,
                                               const request_target& target,
                                               std::string_view admin_token) {
  const auto token = bearer_token(request.find("Authorization"));
  if (equal_secrets(token, admin_token) || is_open_to_all(request, target) ||
      is_archive_grant(request, token, admin_token))
    return std::nullopt;
  const auto expiry = expiry_of_session(admin_token, token);
  if (!expiry)
    return unauthorized("send 'Authorization: Bearer TOKEN', with the token that the file "
                        "admin-token in the node's data folder holds, or its keys Secret");
  if (*expiry <= this_second())
    return unauthorized("the session has expired; 'troupe console' prints a new link");
  if (target.path.starts_with("/admin/") || target.path.starts_with(internal_prefix))
    return std::nullopt;
  return status_answer(403, "Forbidden",
                       "a console's session is good only for /admin/ and /fission-function/");
}

} // namespace troupe::net
