#pragma once

#include "base/text.hpp"
#include "messages/leases.hpp"
#include "resources/kinds.hpp"

#include <functional>

// A trigger's call to a function. It may cross nodes: see `link_protocol` before changing one.
namespace troupe {

using call_id = std::uint64_t;
using header_list = std::vector<std::pair<std::string, std::string>>;

inline constexpr std::size_t max_answer_bytes = 16U << 20U;
/// What is kept of an answer that nobody wants, to explain a failure.
inline constexpr std::size_t answer_excerpt_bytes = 64U << 10U;

/// A worker may die of another call, or from outside. After this many deaths during the attempts at
/// one event or stored call, that is the likely cause, and further deaths count as its failures.
inline constexpr std::uint32_t max_exempt_deaths = 3;

/// How many calls may lead to another, before the chain is taken to feed itself.
inline constexpr std::uint32_t max_call_depth = 32;

/// A call that is sent this far ahead is part of a schedule, and not of such a chain.
inline constexpr duration new_chain_delay = 1min;

[[nodiscard]] inline std::string chain_too_deep() {
  return std::to_string(max_call_depth) +
         " calls have led to this one, so the chain seems to feed "
         "itself; end the cycle, or send with a delay of at least a minute";
}

/// What a call is for. Each target has its own slot board.
struct call_target {
  object_key function;

  [[nodiscard]] std::string text() const { return function.text(); }
};

enum class call_kind : std::uint8_t { plain, alarm, run };

/// What the router must know about one attempt at a stored call.
struct call_attempt {
  std::string call = {};    ///< The stored call's id.
  std::uint32_t number = 0; ///< From one. Zero in a call that is not stored.
  std::uint32_t depth = 0;  ///< How many calls have led to this one.
  /// The headers have passed a router already, which vouches for those that only it may set.
  bool is_forwarded = false;
  std::string host = {};
  std::string mount = {};
  call_kind kind = call_kind::plain;
};

/// What a call to a keyed function or a workflow has besides.
struct turn_request {
  std::string key = {};        ///< Empty until it has been read from the call.
  std::string identity = {};   ///< Who the client is. Empty if the call is not a client's.
  std::string reader = {};     ///< The same, with the route that it took.
  std::string pattern = {};    ///< That route's path.
  bool is_public = false;      ///< The client is not told causes.
  bool is_placed = false;      ///< It has reached its key's router, and goes no further.
  std::string head_lines = {}; ///< For the worker, once the turn has begun. Crosses no link.
};

struct function_call {
  call_id id = 0;
  call_target target;
  std::string method = "POST";
  std::string path = {};    ///< Below the function, with any query.
  header_list headers = {}; ///< Those that HTTP cannot carry are left out.
  std::string body = {};
  bool wants_answer = false;
  // These cross nodes only in a `routed_call`.
  call_attempt attempt = {};
  turn_request turn = {};

  [[nodiscard]] bool needs_routed_call() const { return attempt.number > 0 || !turn.key.empty(); }
};

struct routed_call {
  function_call call;
};

/// Split by what the caller may do next.
enum class call_disposition : std::uint8_t {
  not_sent, ///< The function did not run, and may take the call later.
  unknown,  ///< The router was lost during the call.
  failed,   ///< The function timed out, or can never take this call.
  answered,
  /// Its worker ended before the answer did. The first release takes this value for `failed`.
  worker_lost,
};

struct call_result {
  call_id id = 0;
  call_disposition disposition = call_disposition::not_sent;
  std::string cause = {}; ///< Why the call got no answer, or what the function raised, if known.
  std::int32_t status = 0;
  header_list headers = {};
  std::string body = {};
};

/// Ends the call as `not_sent`, unless a worker has it already.
struct call_withdrawn {
  call_id id = 0;
};

/// How a trigger calls functions. Neither member blocks; `call` calls back once, on any thread.
struct call_service {
  using listener = std::function<void(call_result)>;

  std::function<void(function_call, listener)> call;
  std::function<void(call_id)> withdraw;
};

/// The value of the first header of that name, in any case. Empty if there is none.
[[nodiscard]] inline std::string_view find_header(const header_list& headers,
                                                  std::string_view name) {
  for (const auto& [given, value] : headers)
    if (equal_ignoring_case(given, name))
      return value;
  return {};
}

/// Removes the headers of that name, and returns the value of the first.
inline std::string take_header(header_list& headers, std::string_view name) {
  std::string value{find_header(headers, name)};
  std::erase_if(headers, [&](const auto& one) { return equal_ignoring_case(one.first, name); });
  return value;
}

/// Fission's address of a function on the admin listener.
[[nodiscard]] inline std::string internal_path(const object_key& function) {
  return "/fission-function/" + (function.ns == "default" ? "" : function.ns + '/') + function.name;
}

TROUPE_INSPECT(function_call, x.id, x.target.function.ns, x.target.function.name, x.method, x.path,
               x.headers, x.body, x.wants_answer)
TROUPE_INSPECT(call_attempt, x.call, x.number, x.depth, x.is_forwarded, x.host, x.mount, x.kind)
TROUPE_INSPECT(turn_request, x.key, x.identity, x.reader, x.pattern, x.is_public, x.is_placed)
TROUPE_INSPECT(routed_call, x.call, x.call.attempt, x.call.turn)
TROUPE_INSPECT(call_result, x.id, x.disposition, x.cause, x.status, x.headers, x.body)
TROUPE_INSPECT(call_withdrawn, x.id)

} // namespace troupe
