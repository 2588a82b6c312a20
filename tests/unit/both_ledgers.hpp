#pragma once

// Runs a test on SQLite and on PostgreSQL, whose URL tests/unit/with-postgres provides.

#include "base/text.hpp"
#include "ledger/state.hpp"
#include "ledger/topics.hpp"
#include "ledger/transfer.hpp"
#include "tests/unit/ledger_rig.hpp"

#include <caf/test/unit_test.hpp>

namespace troupe::test {

using namespace ledger; // NOLINT(google-build-using-namespace): only tests include this.

inline const process_identity first_process{1, [](std::uint64_t) { return false; }};

inline backend empty_postgresql() {
  const auto* url = std::getenv("TROUPE_TEST_POSTGRES");
  if (url == nullptr)
    CAF_FAIL("run this suite under tests/unit/with-postgres");
  auto chosen = postgresql_backend(url);
  const stop_flag stop;
  const auto database = chosen.connect(stop);
  database->begin(access::write);
  database->query("DROP SCHEMA public CASCADE", {}, {});
  database->query("CREATE SCHEMA public", {}, {});
  database->commit();
  return chosen;
}

struct rig : ledger_rig {
  std::vector<attempt_result> results;

  explicit rig(const backend& chosen) : ledger_rig{chosen} {
    run({.held = std::set<call_serial>{}});
  }

  round_reply run(const delivery_round& round, const process_identity& self = first_process) {
    return commit([&](transaction& records) { return run_round(records, round, self); });
  }

  std::string store(const std::string& body, new_call fresh = {key("f"), {}}) {
    fresh.request.body = body;
    return commit([&](transaction& records) { return accept(records, fresh).id; });
  }

  std::string store_once(const std::string& body, repeat_key::type type,
                         const std::string& name = "f") {
    return store(body, {.target = key(name), .request = {}, .key = {type, "key"}});
  }

  /// Reports the results so far, and takes what is due.
  std::vector<taken_call> take(const std::string& name = "f", const std::string& trigger = {}) {
    return run({.results = std::exchange(results, {}), .wanted = {{key(name), trigger}}}).taken;
  }

  void answer(const taken_call& taken, std::int32_t status,
              call_disposition how = call_disposition::answered,
              const std::string& body = "answer") {
    results.push_back({taken.serial, taken.call.attempt.number, {0, how, "", status, {}, body}});
  }

  /// Takes the one call that is due, and reports that result for it.
  void attempt_one(std::int32_t status, call_disposition how = call_disposition::answered) {
    const auto taken = take();
    CAF_REQUIRE_EQUAL(taken.size(), 1U);
    answer(taken[0], status, how);
    run({.results = std::exchange(results, {})});
  }

  call_record call(const std::string& id) {
    return commit([&](transaction& records) { return find_call(records, "", id).value().call; });
  }

  bool change(const std::string& id, bool (*action)(transaction&, call_record&)) {
    auto found = call(id);
    return commit([&](transaction& records) { return action(records, found); });
  }

  std::size_t publish(const std::string& topic, const std::string& body) {
    return commit([&](transaction& records) {
      return ledger::publish(records, key(topic), {"text/plain", body});
    });
  }

  std::uint64_t put(const std::string& name, std::optional<std::uint64_t> if_version = {},
                    std::optional<duration> lifetime = {}) {
    return commit([&](transaction& records) {
      return put_key(records, {key("f"), name, "value", if_version, lifetime});
    });
  }

  std::uint64_t rows_in(const std::string& table) {
    return commit([&](transaction& records) {
      return records.find_number("SELECT count(*) FROM " + table, {}).value();
    });
  }

  std::string export_all() {
    std::string lines;
    for (exporter reader{""}; !reader.is_done();)
      lines += commit([&](transaction& records) { return reader.next_page(records); });
    return lines;
  }

  std::size_t import_all(const std::string& lines) {
    std::size_t count = 0;
    for (const auto line : split(trim(lines), '\n'))
      count +=
          commit([&](transaction& records) { return import_line(records, parse_json(line), ""); })
              ? 1
              : 0;
    return count;
  }
};

inline std::string bodies_of(const std::vector<taken_call>& calls) {
  std::string bodies;
  for (const auto& one : calls)
    bodies += one.call.body;
  return bodies;
}

inline void on_both(void (*test)(rig&)) {
  for (const auto& chosen : {sqlite_backend({}), empty_postgresql()}) {
    CAF_MESSAGE(std::string{chosen.name});
    rig ledger{chosen};
    test(ledger);
  }
}

} // namespace troupe::test
