#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace troupe::local {

/// A SQLite connection for one thread. Every error throws, naming the file.
class database {
public:
  using parameter = std::variant<std::string_view, std::uint64_t>;

  class row {
  public:
    explicit row(sqlite3_stmt* statement) : statement_{statement} {}

    [[nodiscard]] std::string text(int column) const;
    [[nodiscard]] std::uint64_t number(int column) const;

  private:
    sqlite3_stmt* statement_;
  };

  /// `remedy` is the way out if the file turns out to be damaged.
  database(std::filesystem::path file, std::string_view remedy);

  /// Reads all of it, and throws if it is damaged.
  void verify();
  [[noreturn]] void report_damage(std::string_view evidence) const;

  /// Gives a new file its `schema`, which sets `user_version`. Refuses a newer one than `format`.
  void prepare(std::uint64_t format, const char* schema);

  /// The first column of the first row.
  [[nodiscard]] std::uint64_t read_number(const char* sql);

  /// Runs statements that have no parameters, and ignores their rows.
  void script(const char* sql);

  /// `visit` returns whether it wants another row. The statement is prepared once and kept.
  void query(const char* sql, std::initializer_list<parameter> parameters = {},
             const std::function<bool(const row&)>& visit = {});

  /// Commits if `work` returns, and rolls back if it throws.
  void transaction(const std::function<void()>& work);

private:
  [[noreturn]] void fail() const;

  std::filesystem::path file_;
  std::string_view remedy_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

} // namespace troupe::local
