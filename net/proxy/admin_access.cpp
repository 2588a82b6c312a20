#include "net/proxy/admin_access.hpp"

#include "net/auth/admin_tokens.hpp"
#include "resources/archive_url.hpp"
#include "resources/credentials.hpp"

namespace troupe::net {

namespace {

bool is_archive_grant(const message_head& request, std::string_view token,
                      std::string_view admin_token) {
  const auto id =
      request.target.starts_with(archive_query) ? request.target.substr(archive_query.size()) : "";
  return (request.method == "GET" || request.method == "POST") && is_sha256_hex(id) &&
         equal_secrets(token, archive_grant(admin_token, id));
}

/// DNS rebinding: a page can point its host's name at us, and its browser lets it read our answers.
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
  return target.path == "/" || target.path == "/readyz" || target.path == "/console" ||
         target.path.starts_with("/console/");
}

answer unauthorized(std::string_view why) {
  auto refusal = status_answer(401, "Unauthorized", why);
  append_header(refusal.headers, "WWW-Authenticate", "Bearer");
  return refusal;
}

std::variant<answer, api_caller> admit_token(const credential* token) {
  if (token == nullptr || !token->is_token())
    return unauthorized("the API token is unknown, or has been revoked");
  if (token->expires <= wall_now())
    return unauthorized("the API token has expired; 'troupe apitoken create' makes a new one");
  api_caller who{api_caller::type::api_token,
                 "the token '" + token->key.name + "'",
                 {},
                 token->is_read_only,
                 token->locator()};
  if (!token->only_within.empty())
    who.namespaces = std::vector{token->only_within};
  return who;
}

} // namespace

std::variant<answer, api_caller> admit_to_admin(const message_head& request,
                                                const request_target& target,
                                                std::string_view admin_token,
                                                const dispatch::route_table* tokens) {
  const auto token = bearer_token(request.find("Authorization"));
  if (equal_secrets(token, admin_token))
    return api_caller{.name = "the admin token"};
  if (is_open_to_all(request, target))
    return api_caller{};
  if (is_archive_grant(request, token, admin_token))
    return api_caller{.name = "a build"};
  if (tokens != nullptr && token.starts_with(credential_prefix))
    return admit_token(tokens->find_credential(locator_of(token)));
  const auto session = session_of(admin_token, token);
  if (!session)
    return unauthorized("send 'Authorization: Bearer TOKEN', with the token that the file "
                        "admin-token in the node's data folder holds, or its keys Secret");
  if (session->expiry <= this_second())
    return unauthorized("the session has expired; 'troupe console' prints a new link");
  if (target.path.starts_with("/admin/") || target.path.starts_with(internal_prefix))
    return api_caller{.is = api_caller::type::session,
                      .name = "a console's session",
                      .may_read_state = session->may_read_state};
  return status_answer(403, "Forbidden",
                       "a console's session is good only for /admin/ and /fission-function/");
}

} // namespace troupe::net
