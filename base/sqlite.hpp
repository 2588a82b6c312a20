#pragma once

#include "base/failure.hpp"

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace troupe {

class disk_full : public error {
public:
  using error::error;
};

class database_damaged : public error {
public:
  using error::error;
};

/// A SQLite connection for one thread. Every error throws, naming the file.
class database {
public:
  using parameter = std::variant<std::string_view, std::uint64_t>;

  class row {
  public:
    explicit row(sqlite3_stmt* statement) : statement_{statement} {}

    /// Valid until the next row.
    [[nodiscard]] std::string_view view(int column) const;
    [[nodiscard]] std::string text(int column) const { return std::string{view(column)}; }
    [[nodiscard]] std::uint64_t number(int column) const;

  private:
    sqlite3_stmt* statement_;
  };

  /// `remedy` tells the user what to do if the file turns out to be damaged. With an empty path,
  /// the database is in memory.
  database(std::filesystem::path file, std::string_view remedy);

  /// Reads the whole file, and throws if it is damaged.
  void verify();
  [[noreturn]] void report_damage(std::string_view evidence) const;

  /// Gives a new file its `schema`, which sets `user_version`. Refuses a file newer than `format`.
  void prepare(std::uint64_t format, const char* schema);

  /// The first column of the first row.
  [[nodiscard]] std::uint64_t read_number(const char* sql);

  /// Without the pages that are free.
  [[nodiscard]] std::uint64_t used_bytes();

  /// Runs statements that have no parameters, and ignores their rows.
  void script(const char* sql);

  /// `visit` returns whether it wants another row. The statement is prepared once and kept.
  void query(const char* sql, std::span<const parameter> parameters,
             const std::function<bool(const row&)>& visit);
  void query(const char* sql, std::initializer_list<parameter> parameters = {},
             const std::function<bool(const row&)>& visit = {}) {
    query(sql, std::span{parameters.begin(), parameters.size()}, visit);
  }

  /// Commits if `work` returns, and rolls back if it throws.
  void transaction(const std::function<void()>& work);

  /// Moves the journal's content into the file, and frees the journal's room, if that can be done.
  void cut_journal();

private:
  [[noreturn]] void fail() const;

  std::filesystem::path file_;
  std::string_view remedy_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

/// A database that a node can do without, such as that of logs. It is opened at its first use, and
/// begun anew if it is damaged. A power cut may cost its last writes. For one thread at a time.
class disposable_database {
public:
  disposable_database(std::filesystem::path file, std::uint64_t format, const char* schema)
      : file_{std::move(file)}, format_{format}, schema_{schema} {}

  /// Runs `work` once more if the file turns out to be damaged.
  void use(const std::function<void(database&)>& work);

  [[nodiscard]] bool exists() const { return opened_ || std::filesystem::exists(file_); }

  /// How large it may be without filling its disk, and at most `wanted`.
  [[nodiscard]] std::uint64_t allowance(std::uint64_t wanted);

private:
  [[nodiscard]] database& open();

  std::filesystem::path file_;
  std::uint64_t format_;
  const char* schema_;
  std::optional<database> opened_;
};

} // namespace troupe
