#pragma once

#include "ledger/backend.hpp"
#include "ledger/records.hpp"
#include "messages/delivery_catalog.hpp"

namespace troupe::ledger {

/// Refuses one request, and leaves the transaction to the others. Nothing that the request must not
/// leave behind may have been written.
class refusal : public error {
public:
  using error::error;
};

/// A value as the database takes it.
struct argument : parameter {
  // NOLINTBEGIN(google-explicit-constructor): arguments are written as lists of plain values.
  argument(std::string_view text) : parameter{text} {}
  argument(const std::string& text) : parameter{std::string_view{text}} {}
  argument(std::uint64_t number) : parameter{number} {}
  argument(call_state state) : parameter{static_cast<std::uint64_t>(state)} {}
  argument(wall_time time)
      : parameter{static_cast<std::uint64_t>(time.time_since_epoch().count())} {}
  // NOLINTEND(google-explicit-constructor)
};

using arguments = std::initializer_list<argument>;

/// Sets a record's field from a stored number.
template <class Field>
void assign_number(Field& field, std::uint64_t number) {
  if constexpr (std::is_same_v<Field, wall_time>)
    field = wall_time{std::chrono::milliseconds{number}};
  else
    field = static_cast<Field>(number);
}

/// The work of many requests on its way to one commit. The header and the backlogs are read once,
/// changed in memory, and written by `finish`.
class transaction {
public:
  transaction(connection& database, const delivery_catalog& known, wall_time time,
              std::function<std::uint64_t()> chance)
      : catalog{known}, now{time}, random{std::move(chance)}, database_{database} {}

  const delivery_catalog& catalog;
  const wall_time now;
  const std::function<std::uint64_t()> random;

  void run(const std::string& sql, arguments values,
           const std::function<void(const row&)>& visit = {});

  /// The first column of the last row.
  [[nodiscard]] std::optional<std::uint64_t> find_number(const std::string& sql, arguments values);

  /// `clause` is what follows the table's name.
  template <class Record>
  [[nodiscard]] std::vector<Record> select(std::string_view clause, arguments values = {}) {
    std::vector<Record> found;
    run(select_text(Record::table, Record::columns, clause), values, [&](const row& one) {
      std::apply([&, column = 0](auto&... field) mutable { (read(one, column++, field), ...); },
                 Record::fields(found.emplace_back()));
    });
    return found;
  }

  template <class Record>
  [[nodiscard]] std::optional<Record> find(std::string_view clause, arguments values = {}) {
    auto found = select<Record>(clause, values);
    return found.empty() ? std::nullopt : std::optional{std::move(found.front())};
  }

  template <class Record>
  void insert(const Record& record) {
    static const auto sql = insert_text(Record::table, Record::columns);
    write(sql, record);
    has_inserted_ = true;
  }

  [[nodiscard]] bool has_inserted() const { return has_inserted_; }

  [[nodiscard]] bool has_room(std::uint64_t bytes) { return database_.has_room(bytes); }
  /// Refuses with `errc::unavailable` if the ledger is full.
  void need_room(std::uint64_t bytes);

  [[nodiscard]] header_record& header();

  /// Makes the backlog if it is missing. References last as long as the transaction.
  [[nodiscard]] backlog_record& backlog(const backlog_key& key);
  /// Null if it is missing.
  [[nodiscard]] backlog_record* find_backlog(const backlog_key& key);
  [[nodiscard]] backlog_record& backlog_of(const call_record& call);
  /// In the order of their keys. An empty namespace or name stands for all.
  [[nodiscard]] std::vector<backlog_record*> backlogs(const object_key& function);
  /// Ends the references to it.
  void remove(const backlog_record& empty);

  /// A call of that backlog has begun to wait.
  void note_due(const backlog_key& key, wall_time due);

  /// Writes what was changed in memory, and returns what was noted as due.
  [[nodiscard]] std::vector<backlog_news> finish();

private:
  template <class Record>
  struct cached {
    Record stored;
    Record current = stored;
  };

  template <class Field>
  static void read(const row& from, int column, Field& field) {
    if constexpr (std::is_same_v<Field, std::string>)
      field = from.bytes(column);
    else
      assign_number(field, from.number(column));
  }

  template <class Record>
  void write(const std::string& sql, const Record& record) {
    std::apply([&](const auto&... field) { run(sql, {argument{field}...}); },
               Record::fields(record));
  }

  [[nodiscard]] static std::string select_text(std::string_view table, std::string_view columns,
                                               std::string_view clause);
  [[nodiscard]] static std::string insert_text(std::string_view table, std::string_view columns);
  backlog_record& keep(backlog_record found);

  connection& database_;
  std::optional<cached<header_record>> header_;
  std::map<backlog_key, cached<backlog_record>> backlogs_;
  std::map<backlog_key, wall_time> due_;
  bool has_inserted_ = false;
};

/// `length` later, to the millisecond above.
[[nodiscard]] inline wall_time after(wall_time time, duration length) {
  return time + std::chrono::ceil<std::chrono::milliseconds>(length);
}

} // namespace troupe::ledger
