#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

namespace troupe::cli {

namespace {

constexpr duration answer_limit = 30s;
constexpr std::size_t max_answer_bytes = 1U << 20U;

void create(const arguments& args) {
  net::client_request login{"POST",
                            args.text("authuri"),
                            {{"Content-Type", "application/json"}},
                            json::serialize(json::object{{"username", args.text("username")},
                                                         {"password", args.text("password")}})};
  if (!login.target.starts_with('/'))
    refuse("--authuri must start with a slash");
  const auto deadline = steady_clock::now() + answer_limit;
  const auto router = variable("FISSION_ROUTER_URL");
  const auto node = router.empty() ? choose_target(args) : nullptr;
  auto response = node ? node->ask_node(std::move(login), deadline)
                       : listener_client{router}.send(login, deadline);
  const auto status = response.head().status;
  const auto body = response.read_body(max_answer_bytes);
  if (status == 404)
    refuse("there is no login at " + args.text("authuri") +
           "; start the node with AUTH_USERNAME, AUTH_PASSWORD and JWT_SIGNING_KEY, or give "
           "--authuri");
  const auto token = text_at(json_or_null(body), {"accesstoken"});
  if (token.empty())
    refuse("the login was answered with " + std::to_string(status) + ": " +
           std::string{trim(body)});
  say(token);
}

} // namespace

command token_command() {
  return {.names = "token",
          .help = "Log in to the router",
          .children = {{"create",
                        "Print a token for calling routes",
                        {{.names = "username", .help = "As in AUTH_USERNAME", .required = true},
                         {.names = "password",
                          .help = "As in AUTH_PASSWORD",
                          .required = true,
                          .is_secret = true},
                         {"authuri", takes::text, "The path of the login", "/auth/login"}},
                        create}}};
}

} // namespace troupe::cli
