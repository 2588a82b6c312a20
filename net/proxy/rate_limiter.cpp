#include "net/proxy/rate_limiter.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>

namespace troupe::net {

duration rate_limiter::admit(const rate_limit& limit, std::string_view subject, time_point now) {
  std::size_t id = seed_ ^ limit.id;
  boost::hash_range(id, subject.begin(), subject.end());

  auto& home = shards_[id % shards_.size()];
  const std::scoped_lock lock{home.mutex};
  home.buckets.resize(capacity / shards_.size() / bucket{}.size());
  auto& cells = home.buckets[id / shards_.size() % home.buckets.size()];
  auto* own = std::ranges::find(cells, id, &cell::id);
  if (own == cells.end()) {
    own = std::ranges::min_element(cells, {}, &cell::whole_at);
    *own = {id, now};
  }
  const auto whole_at = std::max(own->whole_at, now) + limit.interval;
  const auto excess = whole_at - now - limit.interval * limit.burst;
  if (excess > 0ns)
    return excess;
  own->whole_at = whole_at;
  return 0ns;
}

} // namespace troupe::net
