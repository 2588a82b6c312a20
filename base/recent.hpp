#pragma once

#include <cstdint>
#include <ctime>
#include <utility>
#include <vector>

// Bounded histories of recent events.
namespace troupe {

/// Since the epoch, so that the figures of several nodes line up.
using wall_second = std::int64_t;

[[nodiscard]] inline wall_second this_second() {
  return std::time(nullptr);
}

/// How far back the figures of a whole node, and those of one function, reach.
inline constexpr wall_second node_history_seconds = 300;
inline constexpr wall_second function_history_seconds = 60;

/// A `Sample` for each second in which something happened, oldest first, for the present one and
/// `Span` before it. It needs no timer, and a quiet second takes no memory.
template <class Sample, wall_second Span>
class recent_seconds {
public:
  [[nodiscard]] Sample& at(wall_second now) {
    if (samples_.empty() || samples_.back().first != now) {
      // Samples later than `now` date from before the clock was set back.
      std::erase_if(samples_,
                    [=](auto& one) { return one.first < now - Span || one.first >= now; });
      samples_.emplace_back(now, Sample{});
    }
    return samples_.back().second;
  }

  [[nodiscard]] auto begin() const { return samples_.begin(); }
  [[nodiscard]] auto end() const { return samples_.end(); }

private:
  std::vector<std::pair<wall_second, Sample>> samples_;
};

/// Appends to a list that keeps its last `limit` items.
template <class T>
void remember(std::vector<T>& latest, T item, std::size_t limit) {
  if (latest.size() == limit)
    latest.erase(latest.begin());
  latest.push_back(std::move(item));
}

} // namespace troupe
