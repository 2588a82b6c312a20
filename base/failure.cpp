#include "base/failure.hpp"

#include <cerrno>
#include <system_error>

namespace troupe {

void throw_errno(std::string_view action) {
  const auto is_full = errno == ENOSPC || errno == EDQUOT;
  const auto cause =
      std::generic_category().message(errno) + (is_full ? "; free some space on that disk" : "");
  throw error{errc::internal, std::string{action} + ": " + cause};
}

failure failure_of(const std::exception& thrown) {
  const auto* ours = dynamic_cast<const error*>(&thrown);
  return {ours != nullptr ? ours->code() : errc::internal, thrown.what()};
}

} // namespace troupe
