#include "actors/pool/start_health.hpp"

#include <algorithm>

namespace troupe::actors {

namespace {

/// A worker that has been ready for this long did not end because of how it starts.
constexpr duration max_proving_time = 30s;
constexpr duration min_proving_time = 3s;

/// One crash may be bad luck, or somebody's `kill`.
constexpr unsigned crashes_in_a_loop = 2;

/// Also marks a crash loop in a stored condition, where Fission's CRD leaves no field for that.
constexpr std::string_view crash_loop_lead = "workers keep ending soon after they start: ";

failure crash_loop(const std::string& cause) {
  return {errc::load_failed, std::string{crash_loop_lead} + cause};
}

} // namespace

void start_health::recall(const std::string& message) {
  if (message.starts_with(crash_loop_lead)) {
    crashes_ = crashes_in_a_loop;
    proving_time_ = max_proving_time;
  } else if (has_been_ready_ || trouble_) {
    return;
  }
  trouble_ = failure{errc::load_failed, message};
}

void start_health::receive(const worker_ready& event, time_point now) {
  ready_since_.try_emplace(event.worker, now);
  has_been_ready_ = true;
  if (crashes_ < crashes_in_a_loop)
    trouble_.reset();
}

void start_health::receive(const worker_crashed& event, time_point now) {
  advance(now);
  const auto crashed = ready_since_.extract(event.worker);
  if (!crashed || now - crashed.mapped() >= max_proving_time)
    return;
  const auto since = crashed.mapped();
  oldest_taken_ = never;
  proving_time_ =
      std::clamp(std::max(proving_time_, 2 * (now - since)), min_proving_time, max_proving_time);
  if (crashes_ == 0 || since >= last_crash_) {
    crashes_ = std::min(crashes_ + 1, crashes_in_a_loop);
    last_crash_ = now;
  }
  if (crashes_ == crashes_in_a_loop)
    trouble_ = crash_loop(event.cause);
}

void start_health::receive(const start_failed& event) {
  oldest_taken_ = never;
  // Kubernetes reports a crash loop this way between the moments in which the pod is ready.
  if (crashes_ > 0 && !event.is_worth_waiting)
    crashes_ = crashes_in_a_loop;
  trouble_ = crashes_ == crashes_in_a_loop ? crash_loop(event.why.message) : event.why;
}

void start_health::taken(const worker_id& worker) {
  if (const auto found = ready_since_.extract(worker))
    oldest_taken_ = std::min(oldest_taken_, found.mapped());
}

void start_health::advance(time_point now) {
  if (now < next_deadline())
    return;
  crashes_ = 0;
  proving_time_ = {};
  trouble_.reset();
}

time_point start_health::next_deadline() const {
  if (crashes_ == 0)
    return never;
  auto oldest = oldest_taken_;
  for (const auto& [worker, since] : ready_since_)
    oldest = std::min(oldest, since);
  return oldest == never ? never : oldest + proving_time_;
}

} // namespace troupe::actors
