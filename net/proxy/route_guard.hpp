#pragma once

#include "dispatch/route_table.hpp"
#include "net/auth/key_servers.hpp"
#include "net/http/head.hpp"
#include "net/proxy/answers.hpp"
#include "net/proxy/rate_limiter.hpp"

#include <unordered_map>
#include <variant>

namespace troupe::net {

/// Who a call comes from.
struct identity {
  std::string subject; ///< A key's name, or a token's `sub`.
  std::string headers; ///< The lines that tell the function.
};

/// The identity provider's keys are being fetched. Ask again once that has ended.
struct awaits_keys {
  std::shared_ptr<const access_policy> policy = {};
};

/// Checks the calls of one I/O thread against their routes' `access` and `rateLimit`.
class route_guard {
public:
  /// The identity is valid until the next call.
  using verdict = std::variant<answer, const identity*, awaits_keys>;

  route_guard(key_servers& keys, rate_limiter& limiter) : keys_{keys}, limiter_{limiter} {}

  /// For a route that `is_guarded`. `began` is when the request came.
  [[nodiscard]] verdict identify(const dispatch::route& route, const message_head& request,
                                 const dispatch::route_table& table, time_point began,
                                 time_point now);

  /// Counts the call. Nothing if it is within the limit. `who` is null on a public route.
  [[nodiscard]] std::optional<answer> refusal_by(const rate_limit& limit,
                                                 const message_head& request,
                                                 std::string_view address, const identity* who,
                                                 time_point now);

private:
  struct text_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  /// By the text that a client has shown. A hash or a signature costs more than the rest of a call.
  template <class T>
  using cache = std::unordered_map<std::string, T, text_hash, std::equal_to<>>;

  struct known_key {
    std::string locator;
    identity who;
  };

  struct known_token {
    std::shared_ptr<const key_set> verified_by;
    json::value claims;
    identity who;
  };

  [[nodiscard]] verdict check_key(const http_trigger& trigger, const message_head& request,
                                  const dispatch::route_table& table);
  [[nodiscard]] verdict check_token(const access_policy& policy, std::string_view text,
                                    time_point began, time_point now);
  [[nodiscard]] static verdict check_claims(const access_policy& policy, const known_token& token);
  template <class T>
  T& remember(cache<T>& known, std::string_view text);

  key_servers& keys_;
  rate_limiter& limiter_;
  cache<known_key> known_keys_;
  cache<known_token> known_tokens_;
  std::size_t cached_bytes_ = 0;
};

} // namespace troupe::net
