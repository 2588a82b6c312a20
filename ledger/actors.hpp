#pragma once

#include "ledger/transaction.hpp"

#include <set>

// The state of keys and runs. Each field is a row, so a turn costs what it touches.
namespace troupe::ledger {

inline constexpr std::size_t max_field_name_bytes = 1024;
inline constexpr std::size_t max_field_bytes = 1U << 20U;

/// Carried out in this order. The values are JSON.
struct field_changes {
  bool clears = false;
  std::set<std::string> deleted = {};
  string_map set = {};

  [[nodiscard]] bool empty() const { return !clears && deleted.empty() && set.empty(); }
};

struct field_query {
  std::string prefix = {};
  std::string after = {};
  std::uint64_t limit = 1000;
  bool wants_values = true;
  std::string name = {}; ///< Only this one, whatever the rest says.
};

struct field_page {
  string_map fields = {};
  bool has_more = false;

  /// Where the next page begins.
  [[nodiscard]] std::string last() const { return fields.empty() ? "" : fields.rbegin()->first; }
};

/// A record without a serial if there is none.
[[nodiscard]] actor_record read_actor(transaction& ledger, const actor_id& id);

/// A key with an alarm waits for that.
[[nodiscard]] bool has_expired(const transaction& ledger, const actor_record& actor);

/// A function's actors after that key, in order.
[[nodiscard]] std::vector<actor_record> read_actors(transaction& ledger, const object_key& function,
                                                    const field_query& query);

[[nodiscard]] std::optional<std::string> read_field(transaction& ledger, const actor_record& actor,
                                                    const std::string& name);
/// A page also ends once it has a megabyte.
[[nodiscard]] field_page read_fields(transaction& ledger, const actor_record& actor,
                                     const field_query& query);

[[nodiscard]] string_map read_all_fields(transaction& ledger, const actor_record& actor);

/// The record as it will be after the changes. Refuses with `errc::too_large` if they would grow it
/// beyond a limit, and with `errc::unavailable` if the ledger is full.
[[nodiscard]] actor_record after_changes(transaction& ledger, actor_record actor,
                                         const field_changes& changes);

/// `actor` is what `after_changes` gave. It gets a serial if it lacks one.
void save(transaction& ledger, actor_record& actor, const field_changes& changes = {});

/// Leaves its alarm to the caller.
void erase_actor(transaction& ledger, const actor_record& actor);

/// Removes up to `limit` keys that have expired, and returns how many.
std::size_t sweep_actors(transaction& ledger, std::size_t limit);

} // namespace troupe::ledger
