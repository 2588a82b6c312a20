#include "actors/pool_manager/load_back_off.hpp"

namespace troupe::actors {

namespace {

constexpr duration first_back_off = 1s;
constexpr duration max_back_off = 30s;
constexpr std::size_t spare_tries = 3;

} // namespace

void load_back_off::reset() {
  failures_ = 0;
  lost_in_a_row_ = 0;
  retry_at_ = {};
}

bool load_back_off::note_failure(const failure& why, std::size_t pool_size, bool has_other_claims,
                                 time_point now) {
  if (why.code == errc::interrupted)
    return false;
  // A worker that was dead, or was killed from outside, is not the code's fault, so the next try is
  // free. Once more have been lost than the pool held, the runtime dies at every start.
  if (why.code == errc::worker_lost) {
    ++lost_in_a_row_;
    if (lost_in_a_row_ <= pool_size + spare_tries)
      return false;
  }
  last_failure_ = {errc::load_failed, why.message};
  ++unreported_;
  ++failures_;
  // The first failure may be bad luck.
  if (failures_ > 1 && !has_other_claims)
    retry_at_ = now + std::min(max_back_off, first_back_off * (1 << std::min(failures_ - 2, 5U)));
  return true;
}

} // namespace troupe::actors
