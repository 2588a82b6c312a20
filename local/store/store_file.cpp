#include "local/store/store_file.hpp"

#include "base/digest.hpp"
#include "resources/kinds.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::local {

namespace {

constexpr const char* format_1 = R"(
  CREATE TABLE objects (
    kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
    version INTEGER NOT NULL, json TEXT NOT NULL,
    PRIMARY KEY (kind, namespace, name));
  CREATE TABLE last_version (version INTEGER NOT NULL);
  INSERT INTO last_version VALUES (1);
  PRAGMA user_version = 1;
)";

/// From here on a Secret's `json` may be encrypted. The index and the table let one process follow
/// another's writes. A key's fingerprint is stored once nothing in the file is under another key.
constexpr const char* to_format_2 = R"(
  CREATE INDEX objects_by_version ON objects (version);
  CREATE TABLE removals (
    version INTEGER PRIMARY KEY, kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL);
  CREATE TABLE secrets_key (fingerprint TEXT NOT NULL);
  PRAGMA user_version = 2;
)";

constexpr std::string_view remedy =
    "put back a backup of the data folder, or move the folder away and use 'troupe restore'";

constexpr std::size_t min_page_bytes = 512; ///< Of SQLite's file format.

void migrate(database& stored) {
  if (stored.read_number("PRAGMA user_version") == 1)
    stored.transaction([&] { stored.script(to_format_2); });
}

/// The content of each Secret that `current` does not open, by its key.
std::map<object_key, std::string> read_unsettled(database& stored,
                                                 const std::optional<secrets_key>& current,
                                                 const std::optional<secrets_key>& former,
                                                 const key_files& keys) {
  std::map<object_key, std::string> unsettled;
  stored.query("SELECT namespace, name, json FROM objects WHERE kind = ?",
               {info_of(kind::secret).plural}, [&](const database::row& row) {
                 const object_key key{row.text(0), row.text(1)};
                 if (current && current->open(key.text(), row.view(2)))
                   return true;
                 auto content = former ? former->open(key.text(), row.view(2)) : std::nullopt;
                 if (!content && secrets_key::is_sealed(row.view(2)))
                   throw error{
                       errc::internal,
                       fmt::format("the secret {} is encrypted with a key that is not in {}; put "
                                   "that key back, or name its file with --secrets-key-file",
                                   key.text(),
                                   (keys.chosen.empty() ? keys.own : keys.chosen).string())};
                 unsettled[key] = content ? std::move(*content) : row.text(2);
                 return true;
               });
  return unsettled;
}

void encrypt(database& stored, const std::map<object_key, std::string>& secrets,
             const secrets_key& with) {
  stored.script("PRAGMA secure_delete = ON");
  stored.transaction([&] {
    stored.query("DELETE FROM secrets_key");
    for (const auto& [key, content] : secrets)
      stored.query(
          "UPDATE objects SET json = ? WHERE kind = ? AND namespace = ? AND name = ?",
          {with.seal(key.text(), content), info_of(kind::secret).plural, key.ns, key.name});
  });
  if (!secrets.empty())
    spdlog::info("encrypted {} secrets", secrets.size());
  try {
    stored.script("VACUUM"); // Free pages may hold what Secrets once had.
    stored.query("INSERT INTO secrets_key VALUES (?)", {with.fingerprint()});
  } catch (const error& problem) {
    spdlog::warn("earlier values of secrets may be in the store until its next start: {}",
                 problem.what());
  }
  stored.cut_journal();
}

} // namespace

database open_store_file(const fs::path& file) {
  database stored{file, remedy};
  stored.prepare(store_format, format_1);
  migrate(stored);
  return stored;
}

void verify_store_file(const fs::path& file, bool was_used) {
  // Starting afresh would look as if every object had been deleted.
  if (was_used && !fs::exists(file))
    throw error{errc::internal, file.string() + " is missing; " + std::string{remedy}};
  database stored{file, remedy};
  // SQLite takes a file of one byte for an empty one, and then deletes the log beside it.
  if (const auto size = fs::file_size(file); size < min_page_bytes && (was_used || size > 0))
    stored.report_damage(size == 0 ? "it is empty" : "it is cut short");
  stored.verify();
  if (was_used && stored.read_number("PRAGMA user_version") == 0)
    stored.report_damage("it holds no store");
  stored.prepare(store_format, format_1);
  stored.query(
      "SELECT kind || ' ' || namespace || '/' || name FROM objects WHERE NOT json_valid(json)", {},
      [&](const database::row& row) -> bool {
        stored.report_damage(row.text(0) + " cannot be read");
      });
}

secrets_key settle_secrets_key(const fs::path& file, const key_files& keys, bool is_shared) {
  database stored{file, remedy};
  stored.prepare(store_format, format_1);
  const auto own = fs::exists(keys.own) ? std::optional{secrets_key::read(keys.own)} : std::nullopt;
  auto current = keys.chosen.empty() ? own : secrets_key::read(keys.chosen);
  const auto unsettled = read_unsettled(stored, current, own, keys);
  // Only now, so that a start which is refused leaves a file that the earlier release can open.
  migrate(stored);
  std::string in_force;
  stored.query("SELECT fingerprint FROM secrets_key", {}, [&](const database::row& row) {
    in_force = row.text(0);
    return false;
  });
  if (is_shared &&
      (!current || !unsettled.empty() || (!in_force.empty() && in_force != current->fingerprint())))
    throw error{errc::conflict,
                "a restart cannot change --secrets-key-file; stop the node and start it"};
  if (!current) {
    replace_file(keys.own, random_hex(32) + '\n');
    current = secrets_key::read(keys.own);
  }
  if (in_force != current->fingerprint() || !unsettled.empty())
    encrypt(stored, unsettled, *current);
  if (own && !keys.chosen.empty() && !fs::equivalent(keys.own, keys.chosen))
    fs::remove(keys.own);
  return *current;
}

} // namespace troupe::local
