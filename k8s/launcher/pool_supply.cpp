#include "k8s/launcher/pool_supply.hpp"

namespace troupe::k8s {

namespace {

/// A pod costs seconds to start, and a burst often returns.
constexpr duration spare_lifetime = 30s;

/// How long a pod that we made may take to appear in the watch, and the pause after a refusal.
constexpr duration creation_limit = 45s;
constexpr duration creation_pause = 1s;

} // namespace

void pool_supply::provision(plan wanted) {
  plan_ = std::move(wanted);
  if (plan_.standalone == 0)
    pod_refusal_.reset();
  // The environment's other fields may have changed, and new claims have yet to hear of trouble.
  is_applied_ = false;
  reported_.reset();
}

void pool_supply::creation_failed(const std::string& pod, const failure& why, time_point now) {
  if (!ordered_.contains(pod))
    return;
  ordered_[pod] = now + creation_pause;
  if (plan_.standalone > 0)
    pod_refusal_ = why;
}

void pool_supply::pod_appeared(const std::string& pod) {
  if (ordered_.erase(pod) > 0)
    pod_refusal_.reset();
}

std::vector<std::string> pool_supply::order_missing(std::size_t standalone,
                                                    std::uint64_t& last_number, time_point now) {
  std::erase_if(ordered_, [&](const auto& one) { return one.second <= now; });
  std::vector<std::string> names;
  while (standalone + ordered_.size() < plan_.standalone)
    ordered_[names.emplace_back(plan_.pod_stem + std::to_string(++last_number))] =
        now + creation_limit;
  return names;
}

std::size_t pool_supply::surplus(std::size_t standalone, time_point now) {
  // A function's own pool drops surplus pods at once, since one that never listens would hold up
  // the next claim.
  const auto lifetime = has_deployment() ? spare_lifetime : 0s;
  shrink_at_ = standalone > plan_.standalone ? std::min(shrink_at_, now + lifetime) : never;
  if (shrink_at_ > now)
    return 0;
  shrink_at_ = never;
  return standalone - plan_.standalone;
}

std::optional<std::size_t> pool_supply::rescale(bool is_pod_being_taken) {
  // A Deployment that shrank now might delete the very pod that is being relabelled.
  if (!plan_.replicas || is_applied_ || (*plan_.replicas < replicas_ && is_pod_being_taken))
    return std::nullopt;
  is_applied_ = true;
  return replicas_ = *plan_.replicas;
}

std::optional<start_failed> pool_supply::news(bool has_ready_pod,
                                              std::optional<start_failed> trouble) {
  for (const auto& refusal : {pod_refusal_, deployment_refusal_})
    if (refusal)
      trouble = start_failed{{errc::load_failed, "its pods are refused: " + refusal->message},
                             refusal->code == errc::unavailable};
  const auto current = trouble && !has_ready_pod ? std::optional{trouble->why} : std::nullopt;
  const auto is_new = current && current != reported_;
  reported_ = current;
  return is_new ? trouble : std::nullopt;
}

time_point pool_supply::next_deadline() const {
  auto earliest = shrink_at_;
  for (const auto& [name, until] : ordered_)
    earliest = std::min(earliest, until);
  return earliest;
}

} // namespace troupe::k8s
