#include "k8s/membership/election.hpp"

#include "k8s/client/collection.hpp"

#include <spdlog/spdlog.h>

namespace troupe::k8s {

namespace {

constexpr std::chrono::seconds lease_time = 8s;
/// How long a holder acts. The rest of `lease_time` covers requests that are still in flight.
constexpr duration acting_time = 6s;
constexpr duration renew_interval = 2s;
constexpr duration poll_interval = 500ms;
constexpr duration request_limit = 2s;

const collection& leases() {
  static const collection all{"/apis/coordination.k8s.io/v1", "leases"};
  return all;
}

std::string ask(const api_client& api, net::client_request request) {
  return api.open(std::move(request), steady_clock::now() + request_limit)
      .read_body(max_response_bytes);
}

/// Kubernetes wants exactly six fractional digits in a Lease's times.
std::string micro_time_now() {
  auto text = timestamp_now();
  return text.insert(text.size() - 1, ".000000");
}

} // namespace

election::election(api_client api, object_key lease, const node_identity& me, role which,
                   std::shared_ptr<held_terms> held, hooks calls)
    : api_{std::move(api)}, key_{std::move(lease)}, own_prefix_{me.name + '_'},
      identity_{own_prefix_ + me.incarnation}, role_{which}, terms_{std::move(held)},
      hooks_{std::move(calls)} {}

void election::run(const std::shared_ptr<const stop_flag>& stop) {
  const auto api = api_.until(stop);
  auto is_in_trouble = false;
  do {
    if (is_holder_ && terms_->term_of(role_) == 0)
      resign("its Lease could not be renewed in time");
    if (is_holder_ && !hooks_.is_eligible())
      resign("it reaches no router");
    if (is_holder_ && steady_clock::now() < renewed_at_ + renew_interval)
      continue;
    try {
      step(api);
      is_in_trouble = false;
    } catch (const std::exception& thrown) {
      const auto code = failure_of(thrown).code;
      const auto was_beaten = code == errc::conflict || code == errc::already_exists;
      if (!was_beaten && !stop->is_raised() && !std::exchange(is_in_trouble, true))
        spdlog::warn("cannot use the Lease {}: {}", key_.text(), thrown.what());
    }
  } while (api.pause(poll_interval));
  release();
}

void election::step(const api_client& api) {
  auto lease = read(api);
  const auto holder = text_at(lease, {"spec", "holderIdentity"});
  if (is_holder_ && holder != identity_)
    resign("its Lease was taken");
  if (!is_vacant(holder))
    return;
  if (!is_holder_ && !hooks_.is_eligible()) {
    if (holder == identity_)
      write(api, std::move(lease), {});
    return;
  }

  if (!is_holder_)
    hooks_.prepare();
  const auto began = steady_clock::now();
  const auto version = write(api, std::move(lease), identity_);
  renewed_at_ = began;
  if (is_holder_)
    return terms_->extend(role_, began + acting_time);
  // The version serves as the term, since unlike a counter it outlives a Lease that is deleted.
  terms_->begin(role_, version, began + acting_time);
  is_holder_ = true;
  spdlog::info("this node now holds the {} role", name_of(role_));
  hooks_.announce(version);
}

json::object election::read(const api_client& api) {
  std::string text;
  try {
    text = ask(api, {.target = leases().path_of(key_)});
  } catch (const error& problem) {
    if (problem.code() != errc::not_found)
      throw;
    // A deleted Lease's holder may still be acting, so the new Lease must expire once first.
    const json::object fresh{{"metadata", {{"name", key_.name}}},
                             {"spec", {{"holderIdentity", "unknown"}}}};
    text = ask(api, with_json("POST", collection{leases().root, leases().plural, key_.ns}.path(),
                              json::serialize(fresh)));
  }
  auto lease = parse_json(text).as_object();
  const auto version = text_at(lease, {"metadata", "resourceVersion"});
  const std::chrono::seconds stated{number_at(lease, {"spec", "leaseDurationSeconds"})};
  if (std::exchange(seen_version_, version) != version)
    expires_at_ = steady_clock::now() + std::max(lease_time, stated);
  return lease;
}

bool election::is_vacant(const std::string& holder) const {
  // A holder with our pod's name is either us, or a process that has ended.
  return holder.empty() || holder.starts_with(own_prefix_) || steady_clock::now() >= expires_at_;
}

term election::write(const api_client& api, json::object lease, const std::string& holder) {
  auto& spec = object_at(lease, {"spec"});
  if (!holder.empty() && !is_holder_) {
    spec["acquireTime"] = micro_time_now();
    spec["leaseTransitions"] = number_at(spec, {"leaseTransitions"}) + 1;
  }
  spec["holderIdentity"] = holder;
  spec["leaseDurationSeconds"] = lease_time.count();
  spec["renewTime"] = micro_time_now();
  return read_object(ask(api, with_json("PUT", leases().path_of(key_), json::serialize(lease))))
      .version;
}

void election::resign(const char* why) {
  terms_->begin(role_, 0, {});
  is_holder_ = false;
  spdlog::warn("this node no longer holds the {} role: {}", name_of(role_), why);
  hooks_.announce(0);
}

void election::release() {
  terms_->begin(role_, 0, {});
  if (!is_holder_)
    return;
  try {
    if (auto lease = read(api_); text_at(lease, {"spec", "holderIdentity"}) == identity_)
      write(api_, std::move(lease), {});
  } catch (const std::exception& thrown) {
    spdlog::warn("cannot hand on the {} role, so it stays vacant for {}: {}", name_of(role_),
                 format_duration(lease_time), thrown.what());
  }
}

} // namespace troupe::k8s
