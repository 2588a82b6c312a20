#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

namespace troupe {

/// What went wrong, split by what the caller may do next.
enum class errc : std::uint8_t {
  // The request was wrong; repeating it will not help.
  bad_request = 1,
  not_found,
  already_exists,
  too_large,
  forbidden,
  unsupported,
  // Read the current state, then try again.
  conflict,
  history_expired,
  // The function did not run.
  at_capacity,
  load_failed,
  worker_lost,
  interrupted,
  // The node, or something that it needs, is in trouble.
  unavailable,
  internal,
};

struct failure {
  errc code = errc::internal;
  std::string message;

  bool operator==(const failure&) const = default;
};

template <class T>
using outcome = std::variant<failure, T>;

/// A `failure` in flight through blocking code: the CLI, API handlers and file work.
class error : public std::runtime_error {
public:
  error(errc code, const std::string& message) : std::runtime_error{message}, code_{code} {}
  explicit error(const failure& why) : error{why.code, why.message} {}

  [[nodiscard]] errc code() const { return code_; }

private:
  errc code_;
};

/// Throws "`action`: <what errno says>".
[[noreturn]] void throw_errno(std::string_view action);

[[nodiscard]] failure failure_of(const std::exception& thrown);

/// What `work` returns or throws, as a value that can pass to another thread or an actor.
template <class Work>
[[nodiscard]] auto attempt(const Work& work) -> outcome<decltype(work())> {
  try {
    return work();
  } catch (const std::exception& thrown) {
    return failure_of(thrown);
  }
}

/// Throws if `result` is a failure.
template <class T>
T value_of(outcome<T> result) {
  if (const auto* why = std::get_if<failure>(&result))
    throw error{*why};
  return std::get<T>(std::move(result));
}

} // namespace troupe
