#define CAF_SUITE protocols

// Each actor's protocol on CAF's deterministic scheduler, with probes for those it talks to.

#include "actors/builder/builder.hpp"
#include "actors/canary/canary.hpp"
#include "actors/dispatcher/dispatcher.hpp"
#include "actors/function/function.hpp"
#include "actors/peers/peers.hpp"
#include "actors/pool/pool.hpp"
#include "actors/pool_manager/pool_manager.hpp"
#include "actors/router/router.hpp"
#include "actors/triggers/triggers.hpp"
#include "actors/watcher/watcher.hpp"
#include "tests/unit/probe.hpp"
#include "tests/unit/samples.hpp"

using namespace troupe;
using namespace troupe::actors;
using namespace troupe::test;

namespace {

struct fixture : test_coordinator_fixture<> {
  probe store{sys}, watcher{sys}, launcher{sys}, peers{sys}, parent{sys};
  const function_ptr function = make_function();
  const holder me{"router", "uid-f"};
  std::vector<caf::actor> spawned{store.as<caf::actor>(), watcher.as<caf::actor>(),
                                  launcher.as<caf::actor>(), peers.as<caf::actor>(),
                                  parent.as<caf::actor>()};

  fixture() = default;
  fixture(const fixture&) = delete;
  fixture& operator=(const fixture&) = delete;
  ~fixture() override {
    for (const auto& actor : spawned)
      caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
    while (sched.try_run_once()) {
    }
  }

  template <class Handle>
  Handle started(Handle actor) {
    spawned.push_back(caf::actor_cast<caf::actor>(actor));
    consume_messages();
    return actor;
  }

  template <class Handle, class Message>
  void tell(const Handle& actor, Message message) {
    caf::anon_send(caf::actor_cast<caf::actor>(actor), std::move(message));
    consume_messages();
  }

  /// Takes the request, and has the asker handle the reply.
  template <class Request, class Reply>
  Request serve(probe& server, const Reply& reply) {
    auto request = server.take<Request>();
    server.answer(reply);
    consume_messages();
    return request;
  }

  /// The answer must come without any help from a probe.
  template <class Reply, class Handle, class Request>
  outcome<Reply> ask(const Handle& actor, Request request) {
    outcome<Reply> result;
    auto pending = self->request(actor, caf::infinite, std::move(request));
    consume_messages();
    CAF_REQUIRE(!self->mailbox().empty());
    pending.receive([&](Reply& reply) { result = std::move(reply); },
                    [&](const caf::error& why) { result = to_failure(why); });
    return result;
  }

  [[nodiscard]] changes batch_with(kind what, const stored_object& stored) const {
    changes batch{true, {{function->meta().key, function}}, {}};
    batch.others[what].push_back({stored.key, parse_resource(what, stored.json)});
    return batch;
  }
};

template <class T>
errc code_of(const outcome<T>& result) {
  return std::get<failure>(result).code;
}

} // namespace

CAF_TEST_FIXTURE_SCOPE(protocol_tests, fixture)

CAF_TEST(the_watcher_publishes_once_every_kind_is_listed_and_lists_again_when_it_falls_behind) {
  const auto actor = started(spawn_watcher(sys, store.as<store_actor>(), {"key"}));
  tell(actor, subscribe{parent.as<change_listener>()});
  for (const auto& info : all_kinds()) {
    CAF_CHECK(!parent.has<changes>());
    CAF_CHECK(code_of(ask<catalog_snapshot>(actor, read_catalog{})) == errc::unavailable);
    serve<list_objects>(store, info.id == kind::environment
                                   ? object_page{{environment_object()}, 1, {}}
                                   : object_page{{}, 1, {}});
  }
  const auto first = parent.take<changes>();
  CAF_CHECK(first.complete && first.count(kind::environment) == 1);

  CAF_CHECK(serve<watch_objects>(store, to_error({errc::history_expired, ""})).after == 1);
  advance_time(back_off::first);
  consume_messages();
  serve<list_objects>(store, object_page{{}, 9, {}});
  CAF_CHECK(parent.take<changes>().of<environment>(kind::environment).at(0).value == nullptr);
}

CAF_TEST(a_pool_holds_a_claim_until_it_has_a_worker_and_reports_failed_starts) {
  const auto pool = started(spawn_pool(sys, {function->env, 1}, launcher.as<launcher_actor>(),
                                       parent.as<pool_owner>(), std::nullopt));
  CAF_CHECK(launcher.take<provision_pool>().size == 1);

  tell(pool, claim_worker{7, function});
  CAF_CHECK(!launcher.has<load_worker>());
  tell(pool, start_failed{{errc::load_failed, "no room"}, true});
  CAF_CHECK(parent.take<pool_health>().trouble.has_value());

  tell(pool, worker_ready{"w"});
  CAF_CHECK(!parent.take<pool_health>().trouble);
  CAF_CHECK(parent.take<load_began>().claim == 7);
  CAF_CHECK(launcher.take<load_worker>().worker == "w");
}

CAF_TEST(a_pool_of_size_zero_keeps_trying_one_worker_while_it_fails) {
  const auto pool = started(spawn_pool(sys, {function->env, 0}, launcher.as<launcher_actor>(),
                                       parent.as<pool_owner>(), std::nullopt));
  CAF_CHECK(launcher.take<provision_pool>().size == 0);
  tell(pool, start_failed{{errc::load_failed, "the disk is full"}});
  CAF_CHECK(launcher.take<provision_pool>().size == 1);
  tell(pool, worker_ready{"w"});
  CAF_CHECK(launcher.take<provision_pool>().size == 0);
}

CAF_TEST(a_function_reports_before_it_asks_and_returns_a_lease_once_it_is_empty) {
  const auto board = std::make_shared<dispatch::slot_board>(function);
  const auto actor = started(spawn_function(
      sys, {"router", parent.as<function_owner>(), peers.as<lease_source>()}, board, 3));
  board->set_owner(mailbox_of(actor));
  dispatch::slot taken;
  board->wait(
      {sys.clock().now(), sys.clock().now() + 1min,
       [&](dispatch::slot_or_failure got) { taken = std::get<dispatch::slot>(std::move(got)); }},
      1);
  consume_messages();
  CAF_CHECK(parent.take<holdings>().round == 3);
  CAF_CHECK(!peers.has<lookup>());

  tell(actor, holdings_noted{me, 3});
  const auto asked = peers.take<lookup>();
  tell(actor, lookup_answered{me, asked.attempt, {{5, "w", function->revision, {}, 1}}});
  CAF_REQUIRE(static_cast<bool>(taken));

  tell(actor, lease_recalled{me, 5});
  CAF_CHECK(!peers.has<lease_returned>());
  taken.release(sys.clock().now());
  consume_messages();
  CAF_CHECK(peers.take<lease_returned>().id == 5);
  board->set_owner(nullptr);
}

CAF_TEST(the_router_publishes_its_routes_and_joins_each_new_pool_manager) {
  const auto routes = std::make_shared<dispatch::published<dispatch::route_table>>();
  const auto router =
      started(spawn_router(sys, {"router", routes, store.as<store_actor>(),
                                 watcher.as<watcher_actor>(), peers.as<peers_actor>()}));
  CAF_CHECK(watcher.has<subscribe>() && peers.has<router_started>());

  tell(
      router,
      batch_with(
          kind::http_trigger,
          object(
              "t",
              R"("relativeurl": "/", "method": "GET", "functionref": {"type": "name", "name": "f"})")));
  CAF_CHECK(routes->load()->board({function->meta().key}) != nullptr);
  CAF_CHECK(store.take<write_statuses>().reports.at(0).conditions.back().reason == "RouteAdmitted");

  tell(router, pool_manager_changed{});
  CAF_CHECK(peers.has<router_joined>() && peers.has<router_reported>());
  tell(router, lease_recalled{{"router", "unknown"}, 4});
  CAF_CHECK(peers.take<lease_returned>().id == 4);
  routes->store({});
}

CAF_TEST(the_pool_manager_adopts_first_and_leases_only_to_a_router_that_has_joined) {
  const auto manager = started(spawn_pool_manager(sys, {{},
                                                        store.as<store_actor>(),
                                                        watcher.as<watcher_actor>(),
                                                        launcher.as<launcher_actor>(),
                                                        peers.as<peers_actor>(),
                                                        2}));
  CAF_CHECK(!peers.has<pool_manager_started>());
  serve<adopt_workers>(launcher, adopted_workers{{{"w", {}, "uid-f", function->revision}}});
  CAF_CHECK(peers.take<pool_manager_started>().term_number == 2);
  tell(manager, routers_expected{});
  tell(manager, batch_with(kind::environment, environment_object()));

  tell(manager, lookup{me, function->revision, 1, 1});
  CAF_CHECK(!peers.has<lookup_answered>());
  tell(manager, router_joined{"router"});
  tell(manager, lookup{me, function->revision, 1, 1});
  CAF_CHECK(peers.take<lookup_answered>().leases.at(0).worker == "w");

  CAF_CHECK(code_of(ask<workers_recycled>(manager, recycle_workers{{"default", "other"}})) ==
            errc::not_found);
  CAF_CHECK(value_of(ask<workers_recycled>(manager, recycle_workers{function->meta().key})).count ==
            1);
  CAF_CHECK(peers.has<lease_recalled>());
}

CAF_TEST(the_peers_actor_joins_a_nodes_own_halves_and_answers_every_query) {
  const link_services services{{}, [](const node_query&, const auto& then) {
                                 then(call_counts{"", 3, 1});
                               }};
  const auto actor = started(spawn_peers(sys, {"router", "1", "v1", role_set::all()}, services));
  tell(actor, router_started{parent.as<linked_router>()});
  tell(actor, lookup{me, "dropped", 1, 1});

  tell(actor, pool_manager_started{launcher.as<linked_pool_manager>(), 1});
  tell(actor, lookup{me, "revision", 2, 1});
  CAF_CHECK(launcher.take<lookup>().attempt == 2);
  tell(actor, lease_recalled{me, 4});
  CAF_CHECK(parent.take<lease_recalled>().id == 4);

  const auto own = value_of(ask<query_answered>(actor, ask_node{"router", count_calls{}}));
  CAF_CHECK(caf::get<call_counts>(own.reply).calls == 3);
  const auto unknown = value_of(ask<query_answered>(actor, ask_node{"nobody", count_calls{}}));
  CAF_CHECK(caf::get<failure>(unknown.reply).code == errc::not_found);
}

CAF_TEST(the_builder_starts_no_build_before_the_store_has_recorded_it) {
  const auto builder = started(spawn_builder(sys, {{},
                                                   machine_capabilities,
                                                   store.as<store_actor>(),
                                                   watcher.as<watcher_actor>(),
                                                   launcher.as<launcher_actor>()}));
  auto code = object(
      "p", R"("environment": {"name": "e"}, "source": {"type": "literal", "literal": "eA=="})");
  const auto env =
      object("e", R"("version": 3, "runtime": {"image": "i"}, "builder": {"image": "b"})");
  auto batch = batch_with(kind::package, code);
  batch.others.merge(batch_with(kind::environment, env).others);
  tell(builder, batch);

  while (store.has<get_object>()) {
    serve<get_object>(store, code);
    auto written = parse_json(store.take<write_object>().json).as_object();
    CAF_CHECK(!launcher.has<run_build>());
    object_at(written, {"metadata"})["resourceVersion"] = std::to_string(++code.version);
    code.json = json::serialize(written);
    store.answer(code);
    consume_messages();
  }
  CAF_CHECK(launcher.has<run_build>());
  CAF_CHECK(text_at(parse_json(code.json), {"status", "buildstatus"}) == "running");
}

CAF_TEST(a_canary_judges_by_the_counts_of_each_router) {
  const auto actor =
      started(spawn_canary(sys, {machine_capabilities, store.as<store_actor>(),
                                 watcher.as<watcher_actor>(), peers.as<peers_actor>()}));
  const auto config = object(
      "c",
      R"("trigger": "t", "newfunction": "new", "oldfunction": "old", "weightincrement": 10, "duration": "1s", "failurethreshold": 10)");
  const auto route = object(
      "t",
      R"("functionref": {"type": "function-weights", "functionweights": {"new": 50, "old": 50}})");
  const auto look = [&](std::int64_t calls, std::int64_t failures) {
    serve<get_object>(store, config);
    serve<get_object>(store, route);
    serve<list_nodes>(
        peers, node_list{"a", {{{"a", "1", "v1", role_set::all()}, "", {}, true, true, ""}}, "a"});
    const auto asked = serve<ask_node>(peers, query_answered{0, call_counts{"1", calls, failures}});
    CAF_CHECK(caf::get<count_calls>(asked.query).function == "new");
  };

  tell(actor, batch_with(kind::canary, config));
  look(0, 0);
  CAF_CHECK(store.take<write_statuses>().reports.at(0).canary_status == "pending");
  advance_time(1s);
  consume_messages();
  look(10, 5);
  CAF_CHECK(contains(serve<write_object>(store, route).json, R"("new":0)"));
  CAF_CHECK(store.take<write_statuses>().reports.at(0).canary_status == "failed");
}

CAF_TEST(a_queue_trigger_acknowledges_after_its_call_and_ends_only_once_it_has_let_go) {
  struct fake_subscription final : subscription {
    explicit fake_subscription(std::string& into) : log{into} {}
    void set_window(std::size_t /*messages*/) override {}
    void settle(message_id id, record_source /*reply*/) override { log += std::to_string(id); }
    void close() override { log += '.'; }
    std::string& log;
  };
  std::string log;
  std::function<void(queue_update)> tell_trigger;
  std::function<void()> answer_call;
  const call_service router{[&](const function_call& call, const call_service::listener& then) {
                              answer_call = [then, id = call.id] {
                                then({id, call_disposition::answered, "", 200});
                              };
                            },
                            [](call_id) {}};
  const event_suppliers suppliers{
      {}, [&](const subscription_plan&, std::function<void(queue_update)> listener) {
        tell_trigger = std::move(listener);
        return std::make_unique<fake_subscription>(log);
      }};
  const auto actor = started(spawn_triggers(
      sys, {{router, suppliers}, {}, {}, store.as<store_actor>(), watcher.as<watcher_actor>()}));
  tell(
      actor,
      batch_with(
          kind::queue_trigger,
          object(
              "q",
              R"("topic": "in", "metadata": {"bootstrapServers": "b:1"}, "functionref": {"type": "name", "name": "f"})")));
  tell_trigger({.arrived = {{7, {}, {}, "body"}}});
  consume_messages();

  CAF_CHECK(value_of(ask<triggers_left>(actor, retire_triggers{})).count == 1);
  CAF_CHECK_EQUAL(log, "");
  answer_call();
  consume_messages();
  CAF_CHECK(log.starts_with("7."));
  tell_trigger({.is_closed = true});
  consume_messages();
  CAF_CHECK(value_of(ask<triggers_left>(actor, retire_triggers{})).count == 0);
}

CAF_TEST(the_dispatcher_rests_until_it_is_woken_and_retires_only_once_its_results_are_stored) {
  std::vector<delivery_round> rounds;
  std::function<void(outcome<round_reply>)> end_round;
  ledger_service::listener wake;
  std::function<void()> answer_call;
  const ledger_service ledger{[&](delivery_round round, auto then) {
                                rounds.push_back(std::move(round));
                                end_round = std::move(then);
                              },
                              {},
                              {},
                              [&](ledger_service::listener listener) {
                                wake = std::move(listener);
                                return nullptr;
                              }};
  const call_service router{[&](const function_call& call, const call_service::listener& then) {
                              answer_call = [then, id = call.id] {
                                then({id, call_disposition::answered, "", 200});
                              };
                            },
                            [](call_id) {}};
  const auto actor = started(spawn_dispatcher(sys, {ledger, router, watcher.as<watcher_actor>()}));
  CAF_CHECK(rounds.empty());
  tell(actor, changes{true, {}, {}});
  end_round(round_reply{});
  advance_time(59s);
  consume_messages();
  CAF_REQUIRE_EQUAL(rounds.size(), 1U);

  const backlog_key backlog{function->meta().key};
  wake(backlog_news{backlog});
  consume_messages();
  CAF_CHECK(rounds.back().wanted == std::vector{backlog});
  end_round(round_reply{{{7, backlog, {.target = {backlog.function}}}}});
  CAF_CHECK(value_of(ask<triggers_left>(actor, retire_triggers{})).count == 1);
  answer_call();
  CAF_CHECK(value_of(ask<triggers_left>(actor, retire_triggers{})).count == 1);
  CAF_CHECK(rounds.back().results.at(0).serial == 7 && rounds.back().wanted.empty());
  end_round(round_reply{});
  CAF_CHECK(value_of(ask<triggers_left>(actor, retire_triggers{})).count == 0);
}

CAF_TEST_FIXTURE_SCOPE_END()
