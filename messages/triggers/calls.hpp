#pragma once

#include "messages/leases.hpp"

#include <functional>

// A trigger's call to a function. It may cross nodes: see `link_protocol` before changing one.
namespace troupe {

using call_id = std::uint64_t;
using header_list = std::vector<std::pair<std::string, std::string>>;

inline constexpr std::size_t max_answer_bytes = 16U << 20U;
/// What is kept of an answer that nobody wants, to explain a failure.
inline constexpr std::size_t answer_excerpt_bytes = 64U << 10U;

struct function_call {
  call_id id = 0;
  std::string ns;
  std::string function;
  std::string method = "POST";
  std::string path = {};    ///< Below the function, with any query.
  header_list headers = {}; ///< Those that HTTP cannot carry are left out.
  std::string body = {};
  bool wants_answer = false;
};

/// Split by what the caller may do next.
enum class call_fate : std::uint8_t {
  not_sent, ///< The function did not run, and may take the call later.
  unknown,  ///< The router was lost with it.
  failed,   ///< The function died or timed out, or can never take this call.
  answered,
};

struct call_result {
  call_id id = 0;
  call_fate fate = call_fate::not_sent;
  std::string cause = {}; ///< Unless it was answered.
  std::int32_t status = 0;
  header_list headers = {};
  std::string body = {};
};

/// Ends the call as `not_sent`, unless a worker has it already.
struct call_withdrawn {
  call_id id = 0;
};

/// A way to functions. Both return at once, and `call` calls back once, on any thread.
struct call_service {
  using listener = std::function<void(call_result)>;

  std::function<void(function_call, listener)> call;
  std::function<void(call_id)> withdraw;
};

/// Fission's address of a function on the admin listener.
[[nodiscard]] inline std::string internal_path(const std::string& ns, const std::string& function) {
  return "/fission-function/" + (ns == "default" ? "" : ns + '/') + function;
}

TROUPE_INSPECT(function_call, x.id, x.ns, x.function, x.method, x.path, x.headers, x.body,
               x.wants_answer)
TROUPE_INSPECT(call_result, x.id, x.fate, x.cause, x.status, x.headers, x.body)
TROUPE_INSPECT(call_withdrawn, x.id)

} // namespace troupe
