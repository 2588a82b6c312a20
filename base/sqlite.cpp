#include "base/sqlite.hpp"

#include "base/disk.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sqlite3.h>

#include <algorithm>

namespace troupe {

std::string_view database::row::view(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

std::uint64_t database::row::number(int column) const {
  return static_cast<std::uint64_t>(sqlite3_column_int64(statement_, column));
}

database::database(std::filesystem::path file, std::string_view remedy)
    : file_{std::move(file)}, remedy_{remedy}, connection_{nullptr, sqlite3_close} {
  // The file holds secrets. SQLite gives its journal the same mode.
  if (!file_.empty() && !fs::exists(file_))
    create_file(file_, "", 0600);
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file_.empty() ? ":memory:" : file_.c_str(), &opened,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  if (status != SQLITE_OK)
    fail();
  sqlite3_busy_timeout(opened, 5000); // A backup may be reading.
}

void database::verify() {
  query("PRAGMA quick_check(1)", {}, [this](const row& verdict) {
    if (const auto text = verdict.text(0); text != "ok")
      report_damage(text.substr(text.rfind('\n') + 1));
    return false;
  });
}

void database::report_damage(std::string_view evidence) const {
  throw database_damaged{
      errc::internal,
      (file_.string() + " is damaged (").append(evidence).append("); ").append(remedy_)};
}

void database::prepare(std::uint64_t format, const char* schema) {
  const auto found = read_number("PRAGMA user_version");
  if (found > format)
    throw error{errc::unsupported, file_.string() + " has format " + std::to_string(found) +
                                       ", which is newer than this release reads (" +
                                       std::to_string(format) + "); upgrade troupe"};
  script("PRAGMA journal_mode = WAL; PRAGMA secure_delete = FAST");
  if (found == 0)
    transaction([&] { script(schema); });
}

std::uint64_t database::read_number(const char* sql) {
  std::uint64_t value = 0;
  query(sql, {}, [&](const row& first) {
    value = first.number(0);
    return false;
  });
  return value;
}

std::uint64_t database::used_bytes() {
  return (read_number("PRAGMA page_count") - read_number("PRAGMA freelist_count")) *
         read_number("PRAGMA page_size");
}

void database::script(const char* sql) {
  if (sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK)
    fail();
}

void database::query(const char* sql, std::span<const parameter> parameters,
                     const std::function<bool(const row&)>& visit) {
  auto& prepared = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  if (sqlite3_stmt* fresh = nullptr; !prepared) {
    if (sqlite3_prepare_v2(connection_.get(), sql, -1, &fresh, nullptr) != SQLITE_OK)
      fail();
    prepared.reset(fresh);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement{prepared.get(),
                                                                        sqlite3_reset};
  int index = 0;
  for (const auto& value : parameters) {
    if (const auto* text = std::get_if<std::string_view>(&value))
      sqlite3_bind_text64(statement.get(), ++index, text->empty() ? "" : text->data(), text->size(),
                          SQLITE_STATIC, SQLITE_UTF8);
    else
      sqlite3_bind_int64(statement.get(), ++index,
                         static_cast<sqlite3_int64>(std::get<std::uint64_t>(value)));
  }
  for (int status = 0; (status = sqlite3_step(statement.get())) != SQLITE_DONE;) {
    if (status != SQLITE_ROW)
      fail();
    if (!visit || !visit(row{statement.get()}))
      return;
  }
}

void database::transaction(const std::function<void()>& work) {
  query("BEGIN IMMEDIATE");
  try {
    work();
    query("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void database::cut_journal() {
  sqlite3_wal_checkpoint_v2(connection_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                            nullptr);
}

void database::fail() const {
  const auto system_code = sqlite3_system_errno(connection_.get());
  const auto code = sqlite3_errcode(connection_.get());
  const std::string cause = sqlite3_errmsg(connection_.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
    report_damage(cause);
  if (code == SQLITE_FULL ||
      ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) &&
       (system_code == ENOSPC || system_code == EDQUOT)) ||
      sqlite3_extended_errcode(connection_.get()) == SQLITE_IOERR_SHMSIZE)
    throw disk_full{errc::internal, file_.string() + ": the disk is full; free some space on it"};
  throw error{errc::internal, file_.string() + ": " + cause};
}

database& disposable_database::open() {
  if (opened_)
    return *opened_;
  database fresh{file_, "it is begun anew"};
  fresh.script("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = NORMAL; "
               "PRAGMA journal_size_limit = 4194304");
  fresh.prepare(format_, schema_);
  return opened_.emplace(std::move(fresh));
}

void disposable_database::use(const std::function<void(database&)>& work) {
  try {
    return work(open());
  } catch (const database_damaged& problem) {
    spdlog::warn("{}", problem.what());
  }
  opened_.reset();
  for (const auto* suffix : {"", "-wal", "-shm"})
    fs::remove(file_.string() + suffix);
  work(open());
}

std::uint64_t disposable_database::allowance(std::uint64_t wanted) {
  const auto disk = file_.empty() ? std::nullopt : measure_disk(file_.parent_path());
  if (!disk)
    return wanted;
  constexpr std::uint64_t least = 1U << 20U;
  constexpr std::uint64_t most_left_free = 1U << 30U;
  const auto left_free =
      std::max(std::min(disk->capacity / 10, most_left_free), 4 * disk->reserve_bytes());
  const auto within_reach = open().used_bytes() + disk->available;
  return std::min(wanted, std::max(within_reach - std::min(within_reach, left_free), least));
}

} // namespace troupe
