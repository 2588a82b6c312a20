#include "turns/key_queues.hpp"

#include <algorithm>
#include <set>

namespace troupe::turns {

std::vector<std::string> key_queues::cycle_with(const entry& call) const {
  if (call.chain.empty())
    return {};
  std::set<std::string> seen{call.key};
  for (std::vector<std::vector<std::string>> paths{{call.key}}; !paths.empty();) {
    const auto path = std::move(paths.back());
    paths.pop_back();
    if (const auto held = std::ranges::find(call.chain, path.back()); held != call.chain.end()) {
      std::vector<std::string> cycle{held, call.chain.end()};
      cycle.insert(cycle.end(), path.begin(), path.end());
      return cycle;
    }
    if (const auto others = awaited_.find(path.back()); others != awaited_.end())
      for (const auto& [other, calls] : others->second)
        if (seen.insert(other).second)
          paths.emplace_back(path).push_back(other);
  }
  return {};
}

bool key_queues::has_room_for(const entry& call) const {
  const auto found = queues_.find(call.key);
  return found == queues_.end() || (found->second.calls.size() <= max_waiting &&
                                    found->second.bytes + call.bytes <= max_waiting_bytes);
}

bool key_queues::join(entry call) {
  for (const auto& holder : call.chain)
    ++awaited_[holder][call.key];
  auto& line = queues_[call.key];
  line.bytes += call.bytes;
  line.calls.push_back(std::move(call));
  return line.calls.size() == 1;
}

std::optional<call_id> key_queues::pass(const std::string& key) {
  auto& line = queues_.at(key);
  remove(line, line.calls.begin());
  ++line.turns;
  if (!line.calls.empty())
    return line.calls.front().id;
  queues_.erase(key);
  return std::nullopt;
}

bool key_queues::leave(const std::string& key, call_id id) {
  const auto found = queues_.find(key);
  if (found == queues_.end())
    return false;
  auto& calls = found->second.calls;
  const auto call = std::ranges::find(std::next(calls.begin()), calls.end(), id, &entry::id);
  if (call == calls.end())
    return false;
  remove(found->second, call);
  return true;
}

void key_queues::remove(queue& from, std::list<entry>::iterator call) {
  for (const auto& holder : call->chain) {
    auto& others = awaited_.at(holder);
    if (--others.at(call->key) == 0)
      others.erase(call->key);
    if (others.empty())
      awaited_.erase(holder);
  }
  from.bytes -= call->bytes;
  from.calls.erase(call);
}

} // namespace troupe::turns
