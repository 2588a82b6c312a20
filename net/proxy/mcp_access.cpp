#include "net/proxy/mcp_access.hpp"

#include "net/auth/jwt.hpp"
#include "resources/credentials.hpp"

namespace troupe::net {

namespace {

constexpr auto mcp_client = api_caller::type::mcp_client;

std::variant<answer, api_caller> admit_key(const credential* key) {
  if (key == nullptr || key->expires <= wall_now())
    return unauthorized_answer("the API key is unknown, revoked or expired");
  if (!key->calls_tools)
    return text_answer(403, "forbidden: this API key was made without --tools");
  return api_caller{mcp_client, key->key.name, std::vector{key->key.ns}};
}

std::variant<answer, api_caller> admit_token(const std::string& signing_key,
                                             std::string_view text) {
  const auto token = read_jwt(signing_key, text);
  if (const auto* why = std::get_if<failure>(&token))
    return unauthorized_answer(why->message);
  const auto& claims = std::get<json::value>(token);
  if (!is_current(claims, wall_now()))
    return unauthorized_answer("token is either expired or not active yet");
  // The claim is one name or a list of them.
  std::vector allowed{text_at(claims, {tool_namespaces_claim})};
  for (const auto& one : items_at(claims, {tool_namespaces_claim}))
    allowed.push_back(text_at(one, {}));
  api_caller who{mcp_client, text_at(claims, {"sub"}), std::move(allowed)};
  if (who.may_enter("*"))
    who.namespaces.reset();
  return who;
}

} // namespace

std::variant<answer, api_caller> admit_to_mcp(const message_head& request,
                                              const request_target& target,
                                              const mcp_settings& settings,
                                              const dispatch::route_table& keys) {
  if (target.path != "/mcp" && target.path != "/mcp/")
    return text_answer(404, "404 page not found: the MCP server is at /mcp");
  const auto token = bearer_token(request.find("Authorization"));
  if (token.starts_with(credential_prefix))
    return admit_key(keys.find_credential(locator_of(token)));
  if (!token.empty() && !settings.signing_key.empty())
    return admit_token(settings.signing_key, token);
  if (!settings.admits_anyone)
    return unauthorized_answer("send a bearer token, as from 'troupe apikey create --tools'");
  // Otherwise any page that its user opens could call the tools on a developer's machine.
  if (!request.find("Origin").empty())
    return text_answer(403, "forbidden: a request from a browser needs a token");
  return api_caller{mcp_client};
}

} // namespace troupe::net
