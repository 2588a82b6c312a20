#pragma once

#include "base/sqlite.hpp"
#include "local/store/secrets_key.hpp"

// The file of the store: its format, and what a start does to it.
namespace troupe::local {

/// Kept in the file's `user_version`. A change of the layout raises it, and adds a migration.
inline constexpr std::uint64_t store_format = 2;

/// Creates the file if need be, and brings its tables to the present format. Throws if it is
/// damaged, or was written by a later release.
[[nodiscard]] database open_store_file(const fs::path& file);

/// Reads every object, and throws with a remedy if the file is damaged. With `was_used`, the file
/// must be neither missing nor empty.
void verify_store_file(const fs::path& file, bool was_used);

struct key_files {
  fs::path own;         ///< The node makes it if there is no other, and removes it if there is.
  fs::path chosen = {}; ///< The operator's. Empty for none.
};

/// Returns the key in force, once every Secret is encrypted with it: also those from format 1, and
/// those under `own` if one is `chosen` now. Throws if no key opens one, or if some need a change
/// while the store `is_shared` with a process that could not read them afterwards.
[[nodiscard]] secrets_key settle_secrets_key(const fs::path& file, const key_files& keys,
                                             bool is_shared);

} // namespace troupe::local
