#pragma once

#include "base/failure.hpp"
#include "net/proxy/settings.hpp"

#include <string>
#include <string_view>

// The responses that the router makes itself.
namespace troupe::net {

struct answer {
  int status = 200;
  std::string body = {};
  std::string headers = {}; ///< Whole lines.
};

/// A line of plain text.
[[nodiscard]] answer text_answer(int status, std::string_view text);

[[nodiscard]] answer json_answer(int status, std::string body);

/// A Kubernetes `Status`, for the admin listener.
[[nodiscard]] answer status_answer(int status, std::string_view reason, std::string_view message);

/// In the form of Fission's state API. A header tells it from a function's own answer.
[[nodiscard]] answer ledger_refusal(int status, std::string_view code, std::string_view message);
[[nodiscard]] answer ledger_unavailable(std::string_view message);

[[nodiscard]] answer unauthorized_answer(std::string_view why);
[[nodiscard]] answer not_found_answer();
[[nodiscard]] answer method_not_allowed_answer();
[[nodiscard]] answer version_answer();

/// Why a call got no response from its function. Each has its status, component and reason. The
/// numbers cross nodes.
enum class call_error : std::uint8_t {
  no_such_function,
  capacity_exceeded,
  specialization_failed,
  executor_unavailable,
  connection_refused,
  dial_error,
  function_error,
  function_timeout,
  stream_idle,
  stream_max_duration,
  client_disconnect,
};

/// In the result of a client's turn that has failed: the number of its `call_error`.
inline constexpr std::string_view failure_header = "X-Troupe-Failure";
/// In the result of a turn whose answer cannot be held back: a stream, or one that is too large.
inline constexpr std::string_view refused_header = "X-Troupe-Refused";

struct error_form {
  int status;
  std::string_view component;
  std::string_view reason;
};

[[nodiscard]] error_form form_of(call_error what);

/// An empty `detail` is left out.
[[nodiscard]] answer error_answer(call_error what, std::string_view request_id,
                                  std::string_view trace_parent, std::string_view detail,
                                  bool structured);

} // namespace troupe::net
