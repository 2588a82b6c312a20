#pragma once

#include "local/disk_reserve.hpp"
#include "local/store/store_file.hpp"
#include "messages/objects.hpp"

#include <boost/json/object.hpp>

#include <array>
#include <deque>
#include <map>
#include <optional>

namespace troupe::local {

/// Objects in SQLite, and their recent history in memory. `protocols/store.hpp` has the contract.
class object_store {
public:
  /// Throws as `open_store_file` does. On a full disk, deletions and conditions are written with
  /// room from `reserve`.
  object_store(const fs::path& file, secrets_key key, std::shared_ptr<disk_reserve> reserve = {});

  /// Adds to the history what other processes have written, as during a restart. A write does so
  /// by itself.
  void catch_up();

  [[nodiscard]] stored_object get(const get_object& request);
  [[nodiscard]] object_page list(const list_objects& request);
  stored_object write(const write_object& request);
  void write(const write_statuses& request);

  /// Throws `errc::history_expired` unless the history covers `after`.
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

  [[nodiscard]] std::string json_of(kind what, const object_key& key,
                                    std::string_view stored) const;
  void remember(kind what, object_event event);
  [[nodiscard]] stored_object apply(const write_object& request, pending_events& pending);

  /// Gives the object the next version and writes it. Only within `commit`.
  stored_object record(kind what, object_event::type happened, const object_key& key,
                       boost::json::object object, pending_events& pending);
  void commit(const std::function<void(pending_events&)>& work);
  /// As `commit`, but if the disk is full, runs `work` again with that much of the reserve.
  void commit_with_reserve(disk_reserve::share how_much,
                           const std::function<void(pending_events&)>& work);

  database database_;
  secrets_key key_;
  std::shared_ptr<disk_reserve> reserve_;
  store_version version_ = 0;
  std::map<kind, history> histories_;
};

} // namespace troupe::local
