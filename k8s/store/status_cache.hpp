#pragma once

#include "base/json.hpp"
#include "messages/objects.hpp"

#include <map>
#include <set>

namespace troupe::k8s {

/// Decides which statuses to write. It knows the stored ones from the objects that pass through the
/// store, so a report that says nothing new costs no request, and reports that pile up cost one.
class status_cache {
public:
  struct write {
    kind what;
    object_key key;
    std::string uid;
    std::string status;
  };

  void saw(kind what, const object_key& key, store_version version, const json::value& object);
  void forget(kind what, const object_key& key, store_version version);

  void report(const status_report& fresh);

  /// The oldest write that is due. Report its result with `ended`.
  [[nodiscard]] std::optional<write> next();
  /// With `should_retry`, the write is set aside until `retry`, and holds up no other.
  void ended(const write& attempt, bool should_retry);
  void retry();

  /// A mark in the order of reports. `is_written` says whether all reports up to it are written.
  [[nodiscard]] std::uint64_t mark() const { return last_ticket_; }
  [[nodiscard]] bool is_written(std::uint64_t mark) const {
    return unwritten_.empty() || unwritten_.begin()->first > mark;
  }
  [[nodiscard]] std::size_t backlog() const { return unwritten_.size() + set_aside_.size(); }

private:
  using address = std::pair<kind, object_key>;

  struct entry {
    std::string uid;
    store_version version = 0;
    std::string stored;
    std::string wanted; ///< Empty unless it is yet to be written.
    std::uint64_t ticket = 0;
    bool is_being_written = false;
    bool rewrites_on_change = false; ///< If somebody else changes `stored`, it is written again.
  };

  void enqueue(const address& where, entry& one);

  std::map<address, entry> entries_;
  std::set<address> set_aside_;
  std::map<std::uint64_t, address> unwritten_; ///< By ticket.
  std::uint64_t last_ticket_ = 0;
};

} // namespace troupe::k8s
