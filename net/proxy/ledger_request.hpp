#pragma once

#include "messages/calls.hpp"
#include "net/auth/api_caller.hpp"
#include "net/proxy/answers.hpp"
#include "net/proxy/body_budget.hpp"

namespace troupe::net {

inline constexpr std::string_view invoke_mode_header = "X-Fission-Invoke-Mode";
inline constexpr std::string_view invocation_id_header = "X-Fission-Invocation-Id";
inline constexpr std::string_view attempt_header = "X-Fission-Invocation-Attempt";
inline constexpr std::string_view depth_header = "X-Fission-Invocation-Depth";

/// The query of a stored call's `Location` begins so, and goes on with `METHOD-ID`. The method lets
/// the router find the route that took the call, and apply its guards.
inline constexpr std::string_view result_query = "?troupe-call=";

/// Nothing unless a call at that depth is beyond the limit.
[[nodiscard]] inline std::optional<answer> refusal_of_depth(std::uint32_t depth) {
  if (depth <= max_call_depth)
    return std::nullopt;
  return ledger_refusal(508, "chain_too_deep", chain_too_deep());
}

/// A request that the ledger answers, from a caller whom its listener has admitted.
struct ledger_request {
  enum class type : std::uint8_t {
    store,  ///< An asynchronous call.
    result, ///< A request to a stored call's `Location`.
    data,   ///< For the state API, a topic, a run, or a turn that is under way.
    turn,   ///< A call to a keyed function.
  };

  type is = type::store;
  /// For `store` and `turn`, as its function is to get it. Otherwise as it came, with its target as
  /// the path.
  function_call call = {};
  std::string public_path = {};
  api_caller who = {};
  object_key function = {}; ///< The function that has made the request, if one has.
  std::string route = {};   ///< Its name, on the public listener.
  std::string subject = {}; ///< Whom the route's guard has admitted.
  bool has_own_cors = false;
  std::shared_ptr<body_budget::share> memory = {}; ///< It must also cover the answer's body.

  /// Who the caller is, whichever route it has taken. Nobody else's idempotency keys can collide
  /// with its own.
  [[nodiscard]] std::string identity() const {
    if (!route.empty())
      return "client " + subject;
    return function.name.empty() ? "administrator" : "function " + function.name;
  }
  [[nodiscard]] std::string reader() const { return route + ' ' + identity(); }
};

/// Returns at once, and calls back once, on any thread.
using ledger_handler = std::function<void(ledger_request, std::function<void(answer)>)>;

} // namespace troupe::net
