#include "base/text.hpp"
#include "ledger/backend.hpp"

#include <endian.h>
#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace troupe::ledger {

namespace {

/// How long the server may be silent while we wait for it.
constexpr duration silence_limit = 20s;

constexpr Oid bytea_type = 17;
constexpr Oid bigint_type = 20;
constexpr int binary_format = 1;

/// Plans that were made while the tables were small must hold once they are large, so the planner
/// is left only the indexes. A node that hangs within a transaction must not keep the others out.
constexpr const char* session_settings =
    "SELECT set_config(name, value, false) FROM (VALUES ('enable_seqscan', 'off'), "
    "('enable_bitmapscan', 'off'), ('enable_sort', 'off'), ('jit', 'off'), "
    "('client_min_messages', 'error'), ('idle_in_transaction_session_timeout', '10s'), "
    "('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))) "
    "AS wanted (name, value)";

/// The number spells "troupe" in ASCII.
constexpr const char* take_writers_lock = "SELECT pg_advisory_xact_lock(128039761703013)";

using result_ptr = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr std::string_view disk_full_state = "53100";

[[noreturn]] void fail(std::string_view message, const char* state = nullptr) {
  const auto text = "PostgreSQL: " + std::string{trim(message.substr(0, message.find('\n')))};
  if (state != nullptr && state == disk_full_state)
    throw disk_full{errc::unavailable, text};
  throw error{errc::unavailable, text};
}

class postgresql_row final : public row {
public:
  postgresql_row(const PGresult& result, int index) : result_{result}, index_{index} {}

  [[nodiscard]] std::string_view bytes(int column) const override {
    return {PQgetvalue(&result_, index_, column),
            static_cast<std::size_t>(PQgetlength(&result_, index_, column))};
  }

  [[nodiscard]] std::uint64_t number(int column) const override {
    std::uint64_t value = 0;
    const auto text = bytes(column);
    std::memcpy(&value, text.data(), std::min(text.size(), sizeof value));
    return be64toh(value);
  }

private:
  const PGresult& result_;
  int index_;
};

/// Statements go into a pipeline, so only those whose rows are wanted cost a round trip.
class postgresql_connection final : public connection {
public:
  postgresql_connection(const std::string& url, const stop_flag& stop) : stop_{stop} {
    // The URL comes last, so that it overrides the rest.
    const std::array names{"sslmode",
                           "connect_timeout",
                           "application_name",
                           "keepalives_idle",
                           "keepalives_interval",
                           "tcp_user_timeout",
                           "target_session_attrs",
                           "dbname",
                           static_cast<const char*>(nullptr)};
    const std::array values{"require",    "5",         "troupe",
                            "10",         "5",         "20000",
                            "read-write", url.c_str(), static_cast<const char*>(nullptr)};
    server_.reset(PQconnectdbParams(names.data(), values.data(), 1));
    check(PQstatus(server_.get()) == CONNECTION_OK && PQsetnonblocking(server_.get(), 1) == 0 &&
          PQenterPipelineMode(server_.get()) == 1);
    PQsetNoticeProcessor(
        server_.get(), [](void*, const char*) {}, nullptr);
    run_now(session_settings);
  }

  void begin(access mode) override {
    if (mode == access::read)
      return run_now("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    query("BEGIN ISOLATION LEVEL READ COMMITTED", {}, {});
    run_now(take_writers_lock);
  }

  void commit() override { run_now("COMMIT"); }

  void query(const std::string& sql, std::span<const parameter> parameters,
             const std::function<void(const row&)>& visit) override {
    std::vector<std::uint64_t> numbers(parameters.size());
    std::vector<const char*> values;
    std::vector<int> lengths;
    for (auto* number = numbers.data(); const auto& one : parameters) {
      std::string_view bytes{reinterpret_cast<const char*>(number), sizeof *number};
      if (const auto* text = std::get_if<std::string_view>(&one))
        bytes = text->empty() ? "" : *text; // A null pointer would be SQL's NULL.
      else
        *number++ = htobe64(std::get<std::uint64_t>(one));
      values.push_back(bytes.data()); // NOLINT(bugprone-suspicious-stringview-data-usage)
      lengths.push_back(static_cast<int>(bytes.size()));
    }
    const std::vector formats(parameters.size(), binary_format);
    check(PQsendQueryPrepared(server_.get(), prepare(sql, parameters).c_str(),
                              static_cast<int>(values.size()), values.data(), lengths.data(),
                              formats.data(), binary_format) == 1);
    if (!visit)
      return;
    const auto result = finish_pipeline();
    for (int index = 0; index < PQntuples(result.get()); ++index)
      visit(postgresql_row{*result, index});
  }

  void announce(std::string_view text) override {
    query("SELECT pg_notify('troupe_ledger', convert_from(?1, 'UTF8'))",
          std::array{parameter{text}}, {});
  }

  [[noreturn]] void listen(const std::function<void(std::string_view)>& hear) {
    run_now("LISTEN troupe_ledger");
    for (hear("");; await_server(POLLIN, never))
      while (const std::unique_ptr<PGnotify, void (*)(void*)> news{PQnotifies(server_.get()),
                                                                   PQfreemem})
        hear(news->extra);
  }

private:
  void check(bool is_fine) const {
    if (!is_fine)
      fail(PQerrorMessage(server_.get()));
  }

  void run_now(const char* sql) {
    query(sql, {}, [](const row&) {});
  }

  /// Returns the statement's name.
  const std::string& prepare(const std::string& sql, std::span<const parameter> parameters) {
    auto& name = names_[sql];
    if (!name.empty())
      return name;
    name = "troupe" + std::to_string(names_.size());
    std::vector<Oid> types;
    for (const auto& one : parameters)
      types.push_back(std::holds_alternative<std::uint64_t>(one) ? bigint_type : bytea_type);
    auto text = sql;
    std::ranges::replace(text, '?', '$');
    check(PQsendPrepare(server_.get(), name.c_str(), text.c_str(), static_cast<int>(types.size()),
                        types.data()) == 1);
    return name;
  }

  void await_server(short events, time_point deadline) {
    std::array watched{pollfd{PQsocket(server_.get()), events, 0},
                       pollfd{stop_.descriptor(), POLLIN, 0}};
    if (!poll_until(watched, deadline))
      fail("no answer for " + format_duration(silence_limit));
    if (watched[1].revents != 0)
      throw error{errc::interrupted, "the node is stopping"};
    check(PQconsumeInput(server_.get()) == 1);
  }

  /// Returns the result of the last statement, and throws the first error of any.
  result_ptr finish_pipeline() {
    check(PQpipelineSync(server_.get()) == 1);
    for (int unsent = 0; (unsent = PQflush(server_.get())) != 0;) {
      check(unsent > 0);
      await_server(POLLIN | POLLOUT, steady_clock::now() + silence_limit);
    }
    for (result_ptr last{nullptr, PQclear};;) {
      while (PQisBusy(server_.get()) == 1)
        await_server(POLLIN, steady_clock::now() + silence_limit);
      result_ptr next{PQgetResult(server_.get()), PQclear};
      if (!next) { // It marks the end of each statement's results.
        check(PQstatus(server_.get()) == CONNECTION_OK);
        continue;
      }
      const auto status = PQresultStatus(next.get());
      if (status == PGRES_PIPELINE_SYNC)
        return last;
      if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
        fail(PQresultErrorMessage(next.get()), PQresultErrorField(next.get(), PG_DIAG_SQLSTATE));
      last = std::move(next);
    }
  }

  const stop_flag& stop_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> server_{nullptr, PQfinish};
  std::map<std::string, std::string> names_; ///< Of the prepared statements, by their text.
};

} // namespace

backend postgresql_backend(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
  if (!options) // The message of libpq would quote the password.
    throw error{errc::bad_request, "the ledger's URL is malformed; write it as "
                                   "postgresql://USER:PASSWORD@HOST/DATABASE, with each special "
                                   "character of the password escaped, as %40 for '@'"};
  std::map<std::string, std::string> parts;
  for (const auto* one = options.get(); one->keyword != nullptr; ++one)
    parts[one->keyword] = one->val != nullptr ? one->val : "";
  const auto port = parts["port"].empty() ? "5432" : parts["port"];
  return {
      "postgresql",
      "postgresql://" + parts["host"] + ':' + port + '/' + parts["dbname"],
      "BYTEA",
      "BIGINT",
      [url](const stop_flag& stop) { return std::make_unique<postgresql_connection>(url, stop); },
      [url](const stop_flag& stop, const auto& hear) {
        postgresql_connection{url, stop}.listen(hear);
      }};
}

} // namespace troupe::ledger
