#define CAF_SUITE ledger

#include "base/digest.hpp"
#include "base/files.hpp"
#include "tests/unit/both_ledgers.hpp"

using namespace troupe;
using namespace troupe::ledger;
using namespace troupe::test;

CAF_TEST(a_call_comes_back_as_it_was_stored_whatever_its_bytes) {
  on_both([](rig& it) {
    const std::string body{"\0\xff'?1 12", 8};
    const auto id =
        it.store(body, {rig::key("f:prod"),
                        {0, "PUT", "/a?b", true, "host", "/m", pack_headers({{"A", "\xe9:"}})},
                        3});
    const auto taken = it.take().at(0).call;
    CAF_CHECK(taken.body == body);
    CAF_CHECK_EQUAL(taken.method + taken.path + taken.target.function.name, "PUT/a?bf:prod");
    CAF_CHECK((taken.headers == header_list{{"A", "\xe9:"}}));
    CAF_CHECK_EQUAL(taken.attempt.call + taken.attempt.host + taken.attempt.mount,
                    "asyncinv/" + id + "host/m");
    CAF_CHECK(taken.attempt.number == 1 && taken.attempt.depth == 3 && taken.attempt.is_forwarded);
  });
}

CAF_TEST(a_call_waits_for_its_delay_and_its_age_begins_only_then) {
  on_both([](rig& it) {
    it.store("a", {.target = rig::key("f"), .request = {}, .delay = 365 * 24h});
    CAF_CHECK(it.news.at(0).due == it.now + 365 * 24h);
    it.now += 365 * 24h - 1ms;
    CAF_CHECK_EQUAL(bodies_of(it.take()), "");
    it.now += 1h;
    CAF_CHECK_EQUAL(bodies_of(it.take()), "a");
  });
}

CAF_TEST(the_default_attempts_outlast_ten_minutes_even_with_the_shortest_pauses) {
  on_both([](rig& it) {
    const auto began = it.now;
    const auto id = it.store("a");
    for (auto pause = retry_policy{}.base; it.call(id).is_open(); pause *= 2) {
      it.now = it.call(id).due;
      it.random = [cut = std::min(pause, retry_policy{}.cap).count() / 2] { return cut; };
      it.attempt_one(503);
    }
    CAF_CHECK(it.now - began > 15min && it.now - began < 20min);
    CAF_CHECK_EQUAL(it.call(id).reason, "retries exhausted");
    CAF_CHECK_EQUAL(it.call(id).attempts, 15U);
  });
}

CAF_TEST(only_what_the_function_did_wrong_uses_an_attempt) {
  on_both([](rig& it) {
    it.declare("f", R"("invocation": {"retry": {"maxAttempts": 1}})");
    const auto id = it.store("a");
    it.attempt_one(429, call_disposition::not_sent);
    CAF_CHECK_EQUAL(it.call(id).attempts, 0U);
    it.attempt_one(0, call_disposition::unknown);
    for (std::uint32_t deaths = 0; deaths <= max_exempt_deaths; ++deaths) {
      CAF_CHECK(it.call(id).is_open());
      it.now += 1min;
      it.attempt_one(500, call_disposition::worker_lost);
    }
    CAF_CHECK(it.call(id).state == call_state::dead);
  });
}

CAF_TEST(each_status_leads_to_its_outcome) {
  on_both([](rig& it) {
    for (const auto& [status, wanted] : {std::pair{204, "succeeded"},
                                         {303, "deadhttp_3xx"},
                                         {404, "deadhttp_4xx"},
                                         {408, "waiting"},
                                         {429, "waiting"},
                                         {500, "waiting"}}) {
      const auto id = it.store("a");
      it.attempt_one(status);
      CAF_CHECK_EQUAL(std::string{name_of(it.call(id).state)} + it.call(id).reason, wanted);
    }
  });
}

CAF_TEST(a_call_that_is_too_old_dies_unsent_and_a_redrive_makes_it_young) {
  on_both([](rig& it) {
    const auto id = it.store("a");
    it.now += 7h;
    CAF_CHECK_EQUAL(bodies_of(it.take()), "");
    CAF_CHECK_EQUAL(it.call(id).reason, "expired");
    CAF_CHECK(it.change(id, redrive));
    CAF_CHECK(!it.change(id, purge));
    CAF_CHECK_EQUAL(bodies_of(it.take()), "a");
  });
}

CAF_TEST(an_idempotency_key_outlasts_its_call_and_a_dedup_key_does_not) {
  on_both([](rig& it) {
    using enum repeat_key::type;
    const auto lasting = it.store_once("a", idempotency);
    CAF_CHECK(thrown_by([&] { it.store_once("b", idempotency); }).code == errc::already_exists);
    CAF_CHECK_NOT_EQUAL(it.store_once("a", idempotency, "g"), lasting);
    it.attempt_one(200);
    CAF_CHECK_EQUAL(it.store_once("a", idempotency), lasting);
    const auto passing = it.store_once("c", while_open);
    CAF_CHECK_EQUAL(it.store_once("d", while_open), passing);
    it.attempt_one(200);
    CAF_CHECK_NOT_EQUAL(it.store_once("e", while_open), passing);
  });
}

CAF_TEST(a_functions_backlogs_share_its_concurrency_and_its_rate) {
  on_both([](rig& it) {
    it.declare("f", R"("invocation": {"concurrency": 2, "rate": "1/s"})");
    it.subscribe("t", "f", R"("topic": "in")");
    it.publish("in", "e");
    for (const auto* body : {"a", "b", "c"})
      it.store(body);
    const auto first = it.take();
    CAF_CHECK_EQUAL(bodies_of(first) + bodies_of(it.take("f", "t")), "a");
    it.now += 1s;
    CAF_CHECK_EQUAL(bodies_of(it.take("f", "t")), "e");
    it.now += 1min;
    CAF_CHECK(it.run({.wanted = {{rig::key("f")}}}).backlogs.at(0).is_blocked);
    it.answer(first[0], 200);
    CAF_CHECK_EQUAL(bodies_of(it.take()), "b");
  });
}

CAF_TEST(stored_calls_leave_a_quarter_of_the_slots_to_other_callers) {
  rig it{sqlite_backend({})};
  for (const auto& [workers, wanted] : {std::pair{1, 1U}, {2, 1U}, {4, 3U}, {500, 32U}}) {
    it.declare("f", R"("concurrency": )" + std::to_string(workers));
    CAF_CHECK_EQUAL(it.catalog.policy_of(rig::key("f")).concurrency, wanted);
  }
  CAF_CHECK(delivery_catalog{8}.policy_of(rig::key("f")).concurrency == 3);
}

CAF_TEST(dead_letters_count_in_a_backlog_until_they_are_purged) {
  on_both([](rig& it) {
    it.declare("f", R"("invocation": {"maxBacklogCalls": 1, "maxBacklogBytes": 100})");
    CAF_CHECK(
        contains(thrown_by([&] { it.store(std::string(101, 'x')); }).message, "maxBacklogBytes"));
    const auto id = it.store("a");
    it.attempt_one(400);
    const auto why = thrown_by([&] { it.store("b"); });
    CAF_CHECK(why.code == errc::at_capacity && contains(why.message, "dead letters"));
    CAF_CHECK(it.change(id, purge));
    it.store("b");
    CAF_CHECK_EQUAL(bodies_of(it.take()), "b");
  });
}

CAF_TEST(all_that_has_ended_expires_and_leaves_no_row) {
  on_both([](rig& it) {
    it.declare("f", R"("state": {})");
    for (const auto status : {200, 400}) {
      it.store("a");
      it.attempt_one(status);
    }
    it.publish("in", "e");
    it.put("k", {}, 1h);
    it.now += 25h;
    it.run({.sweeps = true});
    CAF_CHECK_EQUAL(it.rows_in("troupe_calls"), 1U);
    it.now += 30 * 24h;
    it.run({.sweeps = true});
    for (const std::string table : {"calls", "requests", "answers", "backlogs", "events", "keys"})
      CAF_CHECK_EQUAL(it.rows_in("troupe_" + table), 0U);
  });
}

CAF_TEST(beyond_the_limit_the_oldest_result_goes_whatever_its_state) {
  on_both([](rig& it) {
    it.declare("f", R"("invocation": {"maxBacklogBytes": 100})");
    CAF_CHECK(it.change(it.store("a"), cancel));
    std::vector<std::string> ids;
    while (ids.size() < 3) {
      it.now += 1s;
      ids.push_back(it.store("b"));
      it.answer(it.take().at(0), 200, call_disposition::answered, std::string(11U << 20U, 'x'));
      it.take();
    }
    CAF_CHECK_EQUAL(it.rows_in("troupe_calls"), 2U);
    CAF_CHECK(it.call(ids[1]).answer_bytes == it.call(ids[2]).answer_bytes);
  });
}

CAF_TEST(an_answer_that_does_not_fit_holds_up_no_other_call) {
  struct full_database final : connection {
    std::unique_ptr<connection> real;

    void begin(ledger::access mode) override { real->begin(mode); }
    void commit() override { real->commit(); }
    void query(const std::string& sql, std::span<const parameter> parameters,
               const std::function<void(const row&)>& visit) override {
      real->query(sql, parameters, visit);
    }
    bool has_room(std::uint64_t /*bytes*/) override { return false; }
  };
  rig it{sqlite_backend({})};
  const std::array ids{it.store("a"), it.store("b")};
  auto full = std::make_unique<full_database>();
  full->real = std::move(it.database);
  it.database = std::move(full);
  CAF_CHECK(thrown_by([&] { it.store("c"); }).code == errc::unavailable);
  const auto taken = it.take();
  it.answer(taken.at(0), 200, call_disposition::answered, std::string(100'000, 'x'));
  it.answer(taken.at(1), 200);
  it.take();
  CAF_CHECK_EQUAL(it.call(ids[0]).reason, "answer_too_large");
  CAF_CHECK(it.call(ids[1]).state == call_state::succeeded);
}

CAF_TEST(a_redriven_event_holds_up_no_other_where_order_does_not_matter) {
  on_both([](rig& it) {
    it.subscribe("t", "f", R"("topic": "in", "metadata": {"concurrent": "8"})");
    it.publish("in", "a");
    const auto first = it.take("f", "t").at(0);
    it.answer(first, 400);
    it.take("f", "t");
    CAF_CHECK(it.change(first.call.attempt.call.substr(id_prefix.size()), redrive));
    it.answer(it.take("f", "t").at(0), 500);
    it.publish("in", "b");
    CAF_CHECK_EQUAL(bodies_of(it.take("f", "t")), "b");
  });
}

CAF_TEST(a_successor_repeats_only_the_calls_of_a_process_that_is_gone) {
  on_both([](rig& it) {
    auto is_first_alive = true;
    const process_identity second{2, [&](std::uint64_t) { return is_first_alive; }};
    const delivery_round take_over{.held = std::set<call_serial>{}, .wanted = {{rig::key("f")}}};
    const auto id = it.store("a");
    const auto taken = it.take();
    CAF_CHECK(it.run(take_over, second).taken.empty());
    CAF_CHECK(thrown_by([&] { it.take(); }).code == errc::conflict);
    is_first_alive = false;
    CAF_CHECK(it.run(take_over, second).taken.at(0).call.attempt.number == 2);
    it.answer(taken.at(0), 400);
    it.run({.results = it.results});
    CAF_CHECK(it.call(id).state == call_state::running);
  });
}

CAF_TEST(a_cancelled_call_gets_no_further_attempt_but_keeps_a_success) {
  on_both([](rig& it) {
    const std::array ids{it.store("a"), it.store("b")};
    const auto taken = it.take();
    CAF_CHECK(it.change(ids[0], cancel) && it.change(ids[1], cancel) &&
              it.change(it.store("c"), cancel));
    it.answer(taken.at(0), 500);
    it.answer(taken.at(1), 200);
    it.now += 1h;
    CAF_CHECK_EQUAL(bodies_of(it.take()), "");
    CAF_CHECK(it.call(ids[0]).state == call_state::cancelled);
    CAF_CHECK(it.call(ids[1]).state == call_state::succeeded);
  });
}

CAF_TEST(a_destination_is_told_once_or_its_cause_becomes_a_dead_letter) {
  on_both([](rig& it) {
    it.declare("f", R"("invocation": {"onSuccess": {"function": {"type": "name", "name": "g"}}})");
    it.declare("g", R"("invocation": {"maxBacklogCalls": 1})");
    const std::array ids{it.store("a"), it.store("b")};
    for (const auto& taken : it.take())
      it.answer(taken, 200);
    it.run({.results = it.results}); // `take` reports them again.
    const auto told = it.take("g");
    CAF_REQUIRE_EQUAL(told.size(), 1U);
    const auto report = parse_json(told[0].call.body);
    CAF_CHECK_EQUAL(text_at(report, {"requestContext", "invocationId"}), public_id(ids[0]));
    CAF_CHECK_EQUAL(text_at(report, {"responsePayload"}), base64_encode("answer"));
    CAF_CHECK_EQUAL(told[0].call.attempt.depth, 1U);
    CAF_CHECK_EQUAL(it.call(ids[1]).reason, "destination_full");
  });
}

CAF_TEST(a_function_that_is_its_own_destination_is_stopped) {
  on_both([](rig& it) {
    it.declare("f", R"("invocation": {"onSuccess": {"function": {"type": "name", "name": "f"}}})");
    it.store("a");
    for (std::uint32_t depth = 0; depth <= max_call_depth; ++depth)
      it.attempt_one(200);
    CAF_CHECK(it.take().empty());
    const auto dead = it.commit(
        [](transaction& records) { return list_calls(records, {}, call_state::dead, {}, 10); });
    CAF_CHECK_EQUAL(dead.at(0).call.reason, "chain_too_deep");
  });
}

CAF_TEST(a_topics_events_keep_their_order_through_a_retry) {
  on_both([](rig& it) {
    it.subscribe("t", "f",
                 R"("topic": "in", "maxRetries": 1, "errorTopic": "bad", "respTopic": "out")");
    it.subscribe("u", "g", R"("topic": "bad")");
    it.subscribe("v", "g", R"("topic": "out")");
    CAF_CHECK_EQUAL(it.publish("in", "a") + it.publish("in", "b") + it.publish("none", "c"), 2U);
    std::string seen;
    for (const auto status : {500, 500, 200}) {
      const auto taken = it.take("f", "t");
      seen += bodies_of(taken);
      it.answer(taken.at(0), status);
      it.run({.results = std::exchange(it.results, {})});
      it.now += 500ms;
    }
    CAF_CHECK_EQUAL(seen, "aab");
    CAF_CHECK_EQUAL(bodies_of(it.take("g", "u")) + bodies_of(it.take("g", "v")), "aanswer");
  });
}

CAF_TEST(a_listing_goes_on_where_it_ended) {
  on_both([](rig& it) {
    const std::vector ids{it.store("a"), it.store("b"), it.store("c", {rig::key("g"), {}})};
    std::vector<std::string> listed;
    for (list_position place; listed.size() <= ids.size();) {
      const auto page =
          it.commit([&](transaction& records) { return list_calls(records, {}, {}, place, 1); });
      if (page.empty())
        break;
      listed.push_back(page[0].call.id);
      place = {page[0].from, page[0].call.state, page[0].call.due, page[0].call.serial};
    }
    CAF_CHECK_EQUAL(listed, ids);
  });
}

CAF_TEST(a_stale_version_never_matches_a_key_that_was_made_again) {
  on_both([](rig& it) {
    CAF_CHECK(thrown_by([&] { it.put("k"); }).code == errc::forbidden);
    it.declare("f", R"("state": {"maxKeys": 1})");
    CAF_CHECK_EQUAL(it.put("k", 0), 1U);
    CAF_CHECK_EQUAL(it.put("k", 1, 1s), 2U);
    CAF_CHECK(thrown_by([&] { it.put("other"); }).code == errc::at_capacity);
    it.now += 1s;
    CAF_CHECK_EQUAL(it.put("other", 0, 1s), 3U);
    it.now += 1s;
    CAF_CHECK(thrown_by([&] { it.put("other", 3); }).code == errc::conflict);
    CAF_CHECK_EQUAL(it.put("other", 0), 4U);
  });
}

CAF_TEST(a_keyspace_goes_with_the_last_of_its_functions) {
  on_both([](rig& it) {
    it.declare("f", R"("state": {})");
    it.declare("g", R"("state": {"keyspace": "f"})");
    it.put("k");
    for (const auto& [name, left] : {std::pair{"f", 1U}, {"g", 0U}}) {
      it.run({.abandoned_keyspaces = it.declare(name, std::nullopt)});
      CAF_CHECK_EQUAL(it.rows_in("troupe_keys"), left);
    }
  });
}

CAF_TEST(a_ledger_moves_between_the_back_ends_whole) {
  rig source{sqlite_backend({})};
  source.declare("f", R"("state": {})");
  const auto finished = source.store_once("a", repeat_key::type::idempotency);
  source.attempt_one(200);
  source.store("b");
  source.attempt_one(400);
  source.store("c");
  source.put("k");
  const auto lines = source.export_all();
  rig between{empty_postgresql()};
  CAF_CHECK_EQUAL(between.import_all(lines), 4U);
  CAF_CHECK_EQUAL(between.import_all(lines), 0U);
  rig target{sqlite_backend({})};
  target.import_all(between.export_all());
  CAF_CHECK_EQUAL(target.export_all(), lines);
  CAF_CHECK_EQUAL(target.store_once("a", repeat_key::type::idempotency), finished);
  CAF_CHECK_EQUAL(bodies_of(target.take()), "c");
}

CAF_TEST(a_migration_keeps_the_calls_and_an_older_release_refuses_its_result) {
  const scratch_path folder{fs::temp_directory_path() / ("troupe-" + random_hex(4))};
  fs::create_directory(folder.get());
  for (const auto& chosen : {sqlite_backend(folder.get() / "ledger.db"), empty_postgresql()}) {
    rig it{chosen};
    it.store("a");
    std::vector steps(migrations().begin(), migrations().end());
    steps.emplace_back("ALTER TABLE troupe_calls ADD COLUMN later {0}; no such statement");
    CAF_CHECK(!thrown_by([&] { (void)open(chosen, it.stop, steps); }).message.empty());
    steps.back() = "ALTER TABLE troupe_calls ADD COLUMN later {0}";
    it.database = open(chosen, it.stop, steps);
    CAF_CHECK_EQUAL(bodies_of(it.take()), "a");
    CAF_CHECK(contains(thrown_by([&] { (void)open(chosen, it.stop); }).message, "upgrade troupe"));
  }
}

CAF_TEST(a_policy_that_cannot_work_names_its_field) {
  for (const auto& [policy, wanted] :
       {std::pair{R"("rate": "10")", "rate"},
        {R"("rate": "0/s")", "rate"},
        {R"("maxAge": "367d")", "maxAge"},
        {R"("retry": {"backoffBase": "2s", "backoffCap": "1s"})", "retry.backoffCap"},
        {R"("onFailure": {})", "onFailure"},
        {R"("onSuccess": {"topic": {"messageQueueType": "kafka", "topic": "t"}})",
         "onSuccess.topic.messageQueueType"}}) {
    const auto read = parse_as<function>(
        kind::function,
        function_object("f", R"("invocation": {)" + std::string{policy} + '}').json);
    CAF_REQUIRE(read.blocker() != nullptr);
    CAF_CHECK_EQUAL(read.blocker()->field, "spec.invocation." + std::string{wanted});
  }
}
