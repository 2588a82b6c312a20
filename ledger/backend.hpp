#pragma once

#include "base/sqlite.hpp"
#include "base/stop_flag.hpp"

// The seam between the ledger's rules and a database. The rules write SQL that both SQLite and
// PostgreSQL read, with parameters such as `?1`, and with only 64-bit numbers and bytes.
namespace troupe::ledger {

using parameter = database::parameter;

class row {
public:
  /// Valid until the next row.
  [[nodiscard]] virtual std::string_view bytes(int column) const = 0;
  [[nodiscard]] virtual std::uint64_t number(int column) const = 0;

protected:
  ~row() = default;
};

enum class access : std::uint8_t { read, write };

/// For one thread. After any exception it must be destroyed, which rolls back.
class connection {
public:
  virtual ~connection() = default;

  /// Transactions that write run one at a time, across all processes.
  virtual void begin(access mode) = 0;
  /// Returns once the changes are synced.
  virtual void commit() = 0;

  /// Without `visit` the statement may be sent later, and a later call throws its error.
  virtual void query(const std::string& sql, std::span<const parameter> parameters,
                     const std::function<void(const row&)>& visit) = 0;

  /// Whether that much more can be stored, and leave room to finish what is stored already.
  [[nodiscard]] virtual bool has_room(std::uint64_t /*bytes*/) { return true; }

  /// Once the transaction commits, the text reaches whoever runs `backend::listen`.
  virtual void announce(std::string_view /*text*/) {}
};

struct backend {
  std::string_view name;
  std::string place; ///< Its file, or its URL without the login.
  std::string_view bytes_type;
  std::string_view serial_type; ///< For a number that is a table's primary key.

  /// The flag ends the connection's waits.
  std::function<std::unique_ptr<connection>(const stop_flag&)> connect;

  /// Passes on announcements until the flag is raised or it throws. It begins with an empty one.
  /// Null if only one node can use the database.
  std::function<void(const stop_flag&, const std::function<void(std::string_view)>&)> listen = {};
};

/// With an empty path, each connection has a new database in memory.
[[nodiscard]] backend sqlite_backend(const std::filesystem::path& file);

/// Throws if `url` is malformed.
[[nodiscard]] backend postgresql_backend(const std::string& url);

} // namespace troupe::ledger
