#include "net/proxy/function_access.hpp"

#include "base/text.hpp"
#include "net/auth/function_token.hpp"
#include "net/http/parser.hpp"

namespace troupe::net {

std::variant<answer, object_key> admit_function(const message_head& request, std::string_view key,
                                                const dispatch::route_table& table) {
  const auto token = bearer_token(request.find("Authorization"));
  if (token.empty())
    return ledger_refusal(401, "unauthorized",
                          "send 'Authorization: Bearer TOKEN', with the token that the file "
                          "$TROUPE_TOKEN_PATH holds");
  if (const auto parts = split(token, '.'); parts.size() == 3) {
    object_key function{std::string{parts[0]}, std::string{parts[1]}};
    if (const auto& board = table.board({function});
        board && equal_secrets(token, function_token(key, function, board->function_uid())))
      return function;
  }
  return ledger_refusal(403, "forbidden", "the token is wrong, or its function has been deleted");
}

} // namespace troupe::net
