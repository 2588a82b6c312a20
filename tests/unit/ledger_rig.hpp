#pragma once

#include "ledger/calls.hpp"
#include "ledger/delivery.hpp"
#include "ledger/schema.hpp"
#include "tests/unit/samples.hpp"

namespace troupe::test {

/// The ledger's rules on a real database, with a clock and a catalog that the test sets.
struct ledger_rig {
  stop_flag stop;
  std::unique_ptr<ledger::connection> database;
  delivery_catalog catalog;
  wall_time now = wall_time{} + 24h * 20'000;
  std::function<std::uint64_t()> random = [last = std::uint64_t{}]() mutable { return ++last; };
  std::vector<backlog_news> news; ///< Of the last commit.

  explicit ledger_rig(const ledger::backend& backend) : database{ledger::open(backend, stop)} {}

  /// Commits even after a refusal, as the service does, and then throws that.
  template <class Work>
  auto commit(const Work& work) {
    database->begin(ledger::access::write);
    ledger::transaction records{*database, catalog, now, std::ref(random)};
    outcome<decltype(work(records))> result;
    try {
      result = work(records);
    } catch (const ledger::refusal& why) {
      result = failure_of(why);
    }
    news = records.finish();
    database->commit();
    return value_of(std::move(result));
  }

  /// `spec` is JSON members. Returns the keyspaces that this abandons.
  std::vector<object_key> declare(const std::string& name, const std::optional<std::string>& spec) {
    const auto stored = function_object(name, spec.value_or(""));
    auto history = std::make_shared<release>();
    if (spec)
      history->declared =
          std::make_shared<function>(parse_as<function>(kind::function, stored.json));
    changes batch;
    batch.releases.push_back({stored.key, history});
    return catalog.apply(batch).abandoned_keyspaces;
  }

  void subscribe(const std::string& name, const std::string& function, const std::string& spec) {
    const auto stored = object(name, R"("messageQueueType": "statestore", "functionref": )"
                                     R"({"type": "name", "name": ")" +
                                         function + "\"}, " + spec);
    changes batch;
    batch.others[kind::queue_trigger].push_back(
        {stored.key, parse_resource(kind::queue_trigger, stored.json)});
    catalog.apply(batch);
  }

  [[nodiscard]] static object_key key(const std::string& name) { return object(name, "").key; }
};

} // namespace troupe::test
