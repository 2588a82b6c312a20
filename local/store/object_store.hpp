#pragma once

#include "local/store/sqlite.hpp"
#include "messages/objects.hpp"

#include <boost/json/object.hpp>

#include <array>
#include <deque>
#include <optional>

namespace troupe::local {

/// Objects in SQLite, and their recent history in memory. `protocols/store.hpp` has the contract.
class object_store {
public:
  /// Kept in the file's `user_version`. A change of the layout raises it, and adds a migration.
  static constexpr std::uint64_t format_version = 1;

  /// Throws if the file is damaged, or was written by a later release.
  explicit object_store(const std::filesystem::path& file);

  /// Reads every object, and throws with the way out if the file is damaged. `was_used` says that
  /// it must be neither missing nor empty.
  static void verify(const std::filesystem::path& file, bool was_used);

  [[nodiscard]] stored_object get(const get_object& request);
  [[nodiscard]] object_page list(const list_objects& request);
  stored_object write(const write_object& request);
  void write(const write_statuses& request);

  /// No events if nothing has happened since.
  [[nodiscard]] object_events events_after(kind what, store_version after) const;

  [[nodiscard]] store_version version() const { return version_; }

private:
  struct history {
    std::deque<object_event> events;
    std::size_t bytes = 0;
    store_version complete_after = 0;
  };

  using pending_events = std::vector<std::pair<kind, object_event>>;

  [[nodiscard]] std::optional<stored_object> find(kind what, const object_key& key);

  /// Gives the object the next version and writes it. Only within `commit`.
  stored_object record(kind what, object_event::type happened, const object_key& key,
                       boost::json::object object, pending_events& pending);
  void commit(const std::function<void(pending_events&)>& work);

  database database_;
  store_version version_ = 0;
  std::array<history, all_kinds.size()> histories_;
};

} // namespace troupe::local
