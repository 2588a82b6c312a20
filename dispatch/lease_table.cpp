#include "dispatch/lease_table.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace troupe::dispatch {

const lease_table::lease_entry* lease_table::take(const scaling_policy& scaling) {
  // Among equals the oldest, so that the newest workers can go idle.
  lease_entry* best = nullptr;
  for (auto& entry : entries_) {
    // A lower `requestsPerPod` holds at once, though the pool manager may hear of it later.
    if (entry.withdrawn || entry.in_use >= std::min(entry.slots, scaling.slots_per_worker))
      continue;
    if (best == nullptr || entry.in_use < best->in_use)
      best = &entry;
    if (best->in_use == 0)
      break;
  }
  if (best == nullptr)
    return nullptr;
  ++best->in_use;
  if (scaling.once_only)
    best->withdrawn = worker_health::spent;
  return best;
}

bool lease_table::release(lease_id id, time_point now, worker_health health) {
  auto& entry = *find(id); // A lease with a call inside is never collected.
  --entry.in_use;
  entry.last_used = std::max(entry.last_used, now);
  if (health != worker_health::healthy)
    entry.withdrawn = health;
  if (slots_to_yield_ > 0)
    yield_free_slots();
  return entry.surplus > 0 || health == worker_health::broken ||
         (entry.withdrawn && entry.in_use == 0);
}

void lease_table::keep_only(std::string_view revision) {
  for (auto& entry : entries_)
    if (!entry.withdrawn && entry.held->revision != revision)
      entry.withdrawn = worker_health::healthy;
}

void lease_table::post(const lease& granted, time_point now,
                       std::optional<worker_health> withdrawn) {
  slots_to_yield_ = 0;
  auto* entry = find(granted.id);
  if (entry == nullptr) {
    entry = &entries_.emplace_back();
    entry->held = std::make_shared<const lease>(granted);
  }
  entry->slots += granted.slots;
  entry->last_used = now;
  if (!entry->withdrawn)
    entry->withdrawn = withdrawn;
}

void lease_table::lease_entry::shed(std::uint32_t count) {
  count = std::min(count, slots);
  slots -= count;
  surplus += count;
}

bool lease_table::resize(lease_id id, std::int64_t change) {
  auto* entry = find(id);
  if (entry != nullptr && change < 0)
    entry->shed(static_cast<std::uint32_t>(-change));
  else if (entry != nullptr)
    entry->slots += static_cast<std::uint32_t>(change);
  return entry != nullptr;
}

void lease_table::yield_next(std::uint32_t count) {
  slots_to_yield_ = count;
  yield_free_slots();
}

void lease_table::offer(std::uint32_t wanted, duration if_idle_for, time_point now) {
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && wanted > 0; ++entry) {
    if (!entry->is_open())
      continue;
    const auto is_idle = entry->in_use == 0 && now - entry->last_used >= if_idle_for;
    const auto unused = entry->slots - std::clamp(entry->in_use, 1U, entry->slots);
    const auto given = is_idle ? entry->slots : unused - unused / 2;
    entry->shed(given);
    wanted -= std::min(wanted, given);
  }
}

std::optional<duration> lease_table::withdraw(lease_id id, duration if_idle_for, time_point now) {
  auto* entry = find(id);
  // A withdrawn lease is kept while it is busy, or the pool manager would count on the room.
  if (entry == nullptr || (entry->withdrawn && entry->in_use == 0))
    return std::nullopt;
  const auto idle_for = entry->in_use > 0 ? 0ns : std::max(0ns, now - entry->last_used);
  if (idle_for < if_idle_for)
    return idle_for;
  entry->withdrawn = entry->withdrawn.value_or(worker_health::healthy);
  return std::nullopt;
}

std::vector<lease_table::returned_slots> lease_table::collect() {
  std::vector<returned_slots> collected;
  for (auto& entry : entries_) {
    if (entry.withdrawn && entry.in_use == 0)
      entry.shed(all_slots);
    const auto empty = std::min(entry.surplus, entry.total() - entry.in_use);
    entry.surplus -= empty;
    const auto health = entry.withdrawn.value_or(worker_health::healthy);
    const auto has_just_broken =
        health == worker_health::broken && !std::exchange(entry.is_broken_reported, true);
    if (empty > 0 || has_just_broken)
      collected.push_back({entry.held, empty, health});
  }
  std::erase_if(entries_, [](const lease_entry& entry) { return entry.total() == 0; });
  return collected;
}

void lease_table::yield_free_slots() {
  for (auto& entry : std::views::reverse(entries_)) {
    if (!entry.is_open() || entry.in_use >= entry.slots)
      continue;
    const auto yielded = std::min(slots_to_yield_, entry.slots - entry.in_use);
    entry.shed(yielded);
    slots_to_yield_ -= yielded;
  }
}

lease_table::lease_entry* lease_table::find(lease_id id) {
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [id](const lease_entry& entry) { return entry.held->id == id; });
  return found == entries_.end() ? nullptr : &*found;
}

} // namespace troupe::dispatch
