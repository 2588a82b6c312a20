#include "k8s/store/status_cache.hpp"

#include <utility>

namespace troupe::k8s {

void status_cache::saw(kind what, const object_key& key, store_version version,
                       const json::value& object) {
  auto& one = entries_[{what, key}];
  if (auto uid = text_at(object, {"metadata", "uid"}); uid != one.uid) {
    if (version < one.version)
      return;
    unwritten_.erase(one.ticket);
    one = {};
    one.uid = std::move(uid);
  }
  if (version < one.version)
    return;
  one.version = version;
  auto before = std::exchange(one.stored, json::serialize(members_at(object, {"status"})));
  // A former role holder's write can land after ours. Undo it only once, or two writers would loop.
  if (one.wanted.empty() && one.stored != before && std::exchange(one.rewrites_on_change, false)) {
    one.wanted = std::move(before);
    enqueue({what, key}, one);
  }
}

void status_cache::forget(kind what, const object_key& key, store_version version) {
  if (const auto found = entries_.find({what, key});
      found != entries_.end() && found->second.version <= version) {
    unwritten_.erase(found->second.ticket);
    entries_.erase(found);
  }
}

void status_cache::report(const status_report& fresh) {
  const auto found = entries_.find({fresh.what, fresh.key});
  if (found == entries_.end() || found->second.uid != fresh.uid)
    return;
  auto& one = found->second;
  one.rewrites_on_change = fresh.what != kind::package; // The builder writes packages' statuses.
  const auto before = parse_json(one.wanted.empty() ? one.stored : one.wanted).as_object();
  auto after = before;
  apply_report(fresh, after);
  if (after == before)
    return;
  one.wanted = json::serialize(after);
  enqueue(found->first, one);
}

void status_cache::enqueue(const address& where, entry& one) {
  if (one.ticket == 0 && !one.wanted.empty()) {
    one.ticket = ++last_ticket_;
    unwritten_.emplace(one.ticket, where);
  }
}

std::optional<status_cache::write> status_cache::next() {
  for (const auto& [ticket, where] : unwritten_)
    if (auto& one = entries_.at(where); !std::exchange(one.is_being_written, true))
      return write{where.first, where.second, one.uid, one.wanted};
  return std::nullopt;
}

void status_cache::ended(const write& attempt, bool should_retry) {
  const auto found = entries_.find({attempt.what, attempt.key});
  if (found == entries_.end() || found->second.uid != attempt.uid)
    return;
  auto& one = found->second;
  one.is_being_written = false;
  if (!should_retry && one.wanted != attempt.status)
    return;
  unwritten_.erase(std::exchange(one.ticket, 0));
  if (should_retry)
    set_aside_.insert(found->first);
  else
    one.wanted = std::string{};
}

void status_cache::retry() {
  for (const auto& where : std::exchange(set_aside_, {}))
    if (const auto found = entries_.find(where); found != entries_.end())
      enqueue(where, found->second);
}

} // namespace troupe::k8s
