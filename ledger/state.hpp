#pragma once

#include "ledger/transaction.hpp"

// Fission's state API: versioned keys in keyspaces. Each refuses with `errc::forbidden` if no
// function claims the keyspace, and with `errc::conflict` if the key is not at `if_version`, where
// zero stands for a key that does not exist.
namespace troupe::ledger {

inline constexpr std::size_t max_key_bytes = 1024;

struct key_write {
  object_key keyspace;
  std::string name;
  std::string value = {};
  std::optional<std::uint64_t> if_version = {};
  std::optional<duration> lifetime = {}; ///< Zero is for ever. Nothing is the keyspace's default.
};

/// Refuses with `errc::not_found`.
[[nodiscard]] key_record get_key(transaction& ledger, const object_key& keyspace,
                                 const std::string& name);

/// Returns the new version. Refuses with `errc::too_large` or `errc::at_capacity` beyond a quota.
std::uint64_t put_key(transaction& ledger, key_write write);

void delete_key(transaction& ledger, const key_write& write);

/// Up to `count` names after `cursor`, sorted.
[[nodiscard]] std::vector<std::string> list_keys(transaction& ledger, const object_key& keyspace,
                                                 const std::string& prefix,
                                                 const std::string& cursor, std::uint64_t count);

/// Stores the key with its version and whatever its quotas, unless it exists. Says whether it did.
bool restore_key(transaction& ledger, const key_record& key);
void restore_keyspace(transaction& ledger, const keyspace_record& dumped);

void erase_keyspace(transaction& ledger, const object_key& keyspace);

/// Removes up to `limit` keys that have expired, and returns how many.
std::size_t sweep_keys(transaction& ledger, std::size_t limit);

} // namespace troupe::ledger
