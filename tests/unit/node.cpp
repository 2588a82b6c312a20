#define CAF_SUITE node

// A node's real actors on CAF's deterministic scheduler, with both seams played by the test.

#include "actors/builder/builder.hpp"
#include "actors/restart_policy.hpp"
#include "actors/supervisor/supervised.hpp"
#include "actors/supervisor/supervisor.hpp"
#include "messages/protocols/hosting.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/dsl.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

/// Holds one function with its environment and package, and never changes.
struct fixed_store {
  using handle = store_actor;
  static constexpr const char* name = "store";

  explicit fixed_store(handle::pointer /*self*/) {}

  static handle::behavior_type behavior() {
    return {
        [](describe) { return description{}; },
        [](const get_object&) { return caf::delegated<stored_object>{}; },
        [](const list_objects& request) {
          const std::map<kind, stored_object> all{
              {kind::environment, environment_object()},
              {kind::package, package_object()},
              {kind::function,
               function_object("f", R"("requestsPerPod": 1000, "idletimeout": 60)")}};
          object_page page{{}, 1, {}};
          if (all.contains(request.what))
            page.objects.push_back(all.at(request.what));
          return page;
        },
        [](const write_object&) { return stored_object{}; },
        [](const watch_objects&) { return caf::delegated<object_events>{}; },
        [](const write_statuses&) {},
        [](flush) { return done{}; },
    };
  }
};

struct machine_room {
  worker_listener listener;
  std::vector<load_worker> loading;
  std::vector<loaded_worker> loaded;
  int started = 0;
};

/// Always has a generic worker ready. Loads end when the test says so.
struct scripted_launcher {
  using handle = launcher_actor;
  static constexpr const char* name = "launcher";

  scripted_launcher(handle::pointer /*self*/, machine_room* shared) : room{shared} {}

  [[nodiscard]] handle::behavior_type behavior() const {
    return {
        [](describe) { return description{}; },
        [this](const adopt_workers& request) {
          room->listener = request.listener;
          return adopted_workers{room->loaded};
        },
        [this](const provision_pool& request) {
          caf::anon_send(request.listener, worker_ready{"w" + std::to_string(++room->started)});
        },
        [](const keep_pools&) {},
        [this](const load_worker& request) { room->loading.push_back(request); },
        [](const abort_load&) {},
        [this](const stop_worker& request) {
          std::erase_if(room->loaded, [&](const auto& one) { return one.id == request.worker; });
          caf::anon_send(room->listener, worker_gone{request.worker});
        },
        [](const measure_cpu&) {},
        [](const measure_workers&) { return workers_measured{}; },
        [](const forget_log&) {},
        [](const run_build&) {
          return build_result{"", "there is no builder", ""};
        },
        [](const keep_builds&) {},
        [](const forget_build_cache&) {},
        [](const read_log&) { return log_lines{}; },
    };
  }

  machine_room* room;
};

struct fixture : test_coordinator_fixture<> {
  machine_room room;
  std::vector<dispatch::slot> slots;
  std::vector<errc> refusals;
  actors::node_plan plan{
      .spawn_store = [](auto& system) { return spawn_from_state<fixed_store>(system); },
      .spawn_launcher = [this](auto& system,
                               term) { return spawn_from_state<scripted_launcher>(system, &room); },
      .identity = {"node", "life", "release", role_set::all()},
      .scope = {"key"},
      .limits = {},
      .routes = std::make_shared<dispatch::published<dispatch::route_table>>(),
      .directory = std::make_shared<dispatch::published<node_directory>>()};
  supervised_actor supervisor = actors::spawn_supervisor(sys, plan);

  fixture() { consume_messages(); }
  fixture(const fixture&) = delete;
  fixture& operator=(const fixture&) = delete;

  ~fixture() override {
    slots.clear();
    caf::anon_send_exit(supervisor, caf::exit_reason::user_shutdown);
    while (sched.try_run_once()) {
    }
  }

  [[nodiscard]] dispatch::board_ptr board() const {
    return plan.routes->load()->board({{"default", "f"}});
  }

  void call(int callers, duration max_wait = 1min) {
    while (callers-- > 0)
      board()->wait({sys.clock().now(), sys.clock().now() + max_wait,
                     [this](dispatch::slot_or_failure answer) {
                       if (auto* granted = std::get_if<dispatch::slot>(&answer))
                         slots.push_back(std::move(*granted));
                       else
                         refusals.push_back(std::get<failure>(answer).code);
                     }},
                    10'000);
    consume_messages();
  }

  void finish_loads() {
    for (const auto& [claim, worker, function] : std::exchange(room.loading, {})) {
      room.loaded.push_back({worker, {}, function->meta().uid, function->revision});
      caf::anon_send(room.listener, worker_loaded{claim, room.loaded.back()});
    }
    consume_messages();
  }

  void pass(duration time) {
    advance_time(time);
    consume_messages();
  }

  /// Every actor that runs.
  std::vector<child_actor> all_actors() {
    std::vector<child_actor> all{{"", "", 0, supervisor}};
    for (std::size_t i = 0; i < all.size(); ++i) {
      auto reply = self->request(all[i].handle, caf::infinite, describe{});
      consume_messages();
      reply.receive(
          [&](const description& found) {
            all.insert(all.end(), found.children.begin(), found.children.end());
          },
          [](const caf::error&) { CAF_FAIL("an actor does not describe itself"); });
    }
    return all;
  }

  bool runs(const std::string& kind_name) {
    return std::ranges::count(all_actors(), kind_name, &child_actor::kind) > 0;
  }

  child_actor find(const std::string& kind_name) {
    const auto all = all_actors();
    const auto found = std::ranges::find(all, kind_name, &child_actor::kind);
    CAF_REQUIRE(found != all.end());
    return *found;
  }

  std::string hindrance() {
    std::string text;
    auto reply =
        self->request(plan.directory->load()->pool_manager, caf::infinite, survey_fleets{});
    consume_messages();
    reply.receive([&](const fleet_survey& found) { text = found.fleets.at("uid-f").hindrance; },
                  [](const caf::error&) { CAF_FAIL("the pool manager is missing"); });
    return text;
  }

  void kill(const std::string& kind_name) {
    caf::anon_send_exit(find(kind_name).handle, caf::exit_reason::kill);
    consume_messages();
    pass(1s);
  }
};

} // namespace

CAF_TEST_FIXTURE_SCOPE(node_tests, fixture)

CAF_TEST(a_thousand_cold_callers_share_one_load) {
  call(1000);
  CAF_CHECK_EQUAL(room.loading.size(), 1U);
  finish_loads();
  CAF_CHECK_EQUAL(slots.size(), 1000U);
  CAF_CHECK(room.loading.empty());
}

CAF_TEST(a_warm_call_sends_no_message) {
  call(1);
  finish_loads();
  slots.clear();
  consume_messages();
  CAF_CHECK(static_cast<bool>(board()->try_take()));
  CAF_CHECK_EQUAL(consume_messages(), 0U);
}

CAF_TEST(a_waiting_caller_is_refused_at_its_deadline) {
  call(1, 5s);
  pass(4999ms);
  CAF_CHECK(refusals.empty());
  pass(1ms);
  CAF_CHECK(refusals == std::vector{errc::load_failed});
}

CAF_TEST(a_busy_worker_is_never_reaped_and_an_idle_one_is) {
  call(1);
  finish_loads();
  for (int minute = 0; minute < 5; ++minute)
    pass(1min);
  slots.at(0).release(sys.clock().now());
  pass(59s);
  CAF_CHECK_EQUAL(room.loaded.size(), 1U);
  pass(1s);
  CAF_CHECK(room.loaded.empty());
}

CAF_TEST(waiting_callers_outlive_their_actor) {
  call(2);
  kill("function");
  finish_loads();
  CAF_CHECK(refusals.empty());
  CAF_CHECK_EQUAL(slots.size(), 2U);
}

CAF_TEST(a_warm_worker_survives_the_death_of_any_actor_above_the_launcher) {
  call(1);
  finish_loads();
  for (const auto* victim :
       {"function", "pool", "peers", "router", "pool-manager", "watcher", "store"}) {
    const auto before = find(victim).restarts;
    kill(victim);
    pass(10s);
    CAF_CHECK_EQUAL(find(victim).restarts, before + 1);
    call(1);
    CAF_CHECK_EQUAL(slots.back().held().worker, room.loaded.at(0).id);
  }
  CAF_CHECK_EQUAL(slots.size(), 8U);
  CAF_CHECK(room.loading.empty());
}

CAF_TEST(an_actor_that_keeps_failing_restarts_with_back_off_while_warm_calls_go_on) {
  call(1);
  finish_loads();
  for (const auto* victim : {"function", "pool", "router"}) {
    const auto fail = [&] {
      caf::anon_send_exit(find(victim).handle, caf::exit_reason::unhandled_exception);
      consume_messages();
    };
    fail();
    CAF_CHECK(runs(victim));
    for (auto longest = back_off::first; longest < 1s; longest *= 2) {
      fail();
      pass(longest / 2);
      CAF_CHECK(!runs(victim));
      CAF_CHECK(static_cast<bool>(board()->try_take()));
      pass(longest / 2);
      CAF_REQUIRE(runs(victim));
    }
    pass(actors::restart_policy::memory + 1s);
    fail();
    CAF_CHECK(runs(victim));
  }
  CAF_CHECK(room.loading.empty());
}

CAF_TEST(an_actor_restarts_with_those_that_it_needs_and_no_others) {
  for (const auto& one : actors::supervised_kinds()) {
    const std::string kind_name{one.name};
    if (!runs(kind_name))
      continue;
    for (const auto* victim : {"watcher", "launcher"}) {
      const auto before = find(kind_name);
      kill(victim);
      const auto needs_it = kind_name == victim || std::ranges::count(one.needs, victim) > 0;
      CAF_CHECK_EQUAL(find(kind_name).handle != before.handle, needs_it);
      CAF_CHECK_EQUAL(find(kind_name).restarts, before.restarts + (needs_it ? 1 : 0));
    }
  }
}

CAF_TEST(a_pools_trouble_ends_even_if_its_actor_was_restarted_meanwhile) {
  call(1);
  finish_loads();
  caf::anon_send(caf::actor_cast<pool_listener>(find("pool").handle),
                 start_failed{{errc::load_failed, "no runtime"}});
  consume_messages();
  CAF_CHECK_EQUAL(hindrance(), "no runtime");
  kill("pool"); // Its successor is given a ready worker.
  CAF_CHECK_EQUAL(hindrance(), "");
}

CAF_TEST(the_builder_confirms_nothing_before_its_first_batch) {
  const auto builder = actors::spawn_builder(sys, actors::builder_context{});
  auto reply = self->request(builder, caf::infinite, troupe::flush{});
  consume_messages();
  CAF_CHECK(self->mailbox().empty());
  caf::anon_send(builder, changes{});
  consume_messages();
  CAF_REQUIRE(!self->mailbox().empty());
  reply.receive([](done) {}, [](const caf::error&) { CAF_FAIL("the flush failed"); });
  caf::anon_send_exit(builder, caf::exit_reason::user_shutdown);
  consume_messages();
}

CAF_TEST_FIXTURE_SCOPE_END()
