#define CAF_SUITE ledger_turns

#include "tests/unit/both_ledgers.hpp"
#include "turns/protocol.hpp"

using namespace troupe;
using namespace troupe::test;

namespace {

actor_id id_of(const std::string& key, const std::string& function = "f") {
  return {rig::key(function), key};
}

/// From the JSON that a worker sends. Any function exists, and is a workflow.
turn_changes changes_in(const std::string& members) {
  auto any = std::make_shared<resolved_function>();
  any->source = std::make_shared<function>(
      parse_as<function>(kind::function, function_object("any", R"("handler": "workflow")").json));
  return turns::read_changes('{' + members + '}', {rig::key("f"), {}, 1},
                             [&](const object_key&) { return any; });
}

/// A turn between its two visits to the ledger.
struct open_turn {
  rig& it;
  turn plan;
  turn_start start = it.commit([this](transaction& records) { return begin_turn(records, plan); });

  open_turn(rig& ledger, const std::string& key) : it{ledger}, plan{id_of(key)} {}
  open_turn(rig& ledger, const taken_call& taken, const std::string& version = "v1")
      : it{ledger}, plan{.actor = {taken.from.function, taken.call.turn.key},
                         .attempt = taken.call.attempt,
                         .version = version + '@'} {}

  void commit(const std::string& members) const {
    it.commit([&, changes = changes_in(members)](transaction& records) {
      commit_turn(records, plan, start.actor, changes,
                  {.disposition = call_disposition::answered, .status = 200, .body = "7"});
      return true;
    });
  }

  void checkpoint(const std::string& members) const {
    it.commit([&, changes = changes_in(members)](transaction& records) {
      commit_checkpoint(records, plan.actor, start.actor.version, changes);
      return true;
    });
  }

  [[nodiscard]] std::string state() const {
    return json::serialize(object_of_texts(*start.fields));
  }
};

std::string send(rig& it, const std::string& key, const std::string& body = {},
                 const std::string& function = "f") {
  return it.store(body, {.target = rig::key(function), .request = {}, .actor = key});
}

std::string alarm_in(const rig& it, duration wait) {
  return R"("alarm": )" + std::to_string(after(it.now, wait).time_since_epoch().count());
}

open_turn resume(rig& it, const std::string& workflow = "f", const std::string& version = "v1") {
  const auto taken = it.take(workflow, runs_backlog);
  CAF_REQUIRE_EQUAL(taken.size(), 1U);
  return {it, taken[0], version};
}

void send_signal(rig& it) {
  it.commit([](transaction& records) { return send_signal(records, {id_of("r"), "go", "1"}); });
}

bool needs(rig& it, const std::string& version) {
  function_version named;
  named.meta.key = rig::key(version);
  return it.commit([&](transaction& records) { return has_runs(records, named); });
}

constexpr const char* keyed = R"("keyed": {"from": "header:K"})";
constexpr const char* workflow = R"("handler": "workflow")";
constexpr const char* one_step = R"("set": {"step/000001": "{}"})";
constexpr const char* waits = R"("run": {"state": "waiting"})";
constexpr const char* fails = R"("run": {"state": "failed", "cause": "why"})";
constexpr const char* succeeds = R"("run": {"state": "succeeded"})";

} // namespace

CAF_TEST(of_two_turns_from_one_version_only_the_first_commits) {
  on_both([](rig& it) {
    const open_turn first{it, "k"};
    const open_turn second{it, "k"};
    first.commit(R"("set": {"n": "12345678901234567890123"})");
    const auto lost = thrown_by([&] { second.commit(R"("send": [{"function": "g"}])"); });
    CAF_CHECK(lost.code == errc::conflict);
    CAF_CHECK(it.take("g").empty());
    const open_turn stale{it, "k"};
    CAF_CHECK_EQUAL(stale.state(), R"({"n":"12345678901234567890123"})");

    open_turn{it, "k"}.commit(R"("clear": true)");
    CAF_CHECK_EQUAL(it.rows_in("troupe_actors") + it.rows_in("troupe_fields"), 0U);
    open_turn{it, "k"}.commit(R"("set": {"n": "1"})");
    CAF_CHECK(thrown_by([&] { stale.commit(R"("set": {"n": "2"})"); }).code == errc::conflict);
  });
}

CAF_TEST(a_turn_with_a_send_that_is_refused_leaves_nothing) {
  on_both([](rig& it) {
    it.declare("full", R"("invocation": {"maxBacklogCalls": 1})");
    send(it, "", "", "full");
    const auto why = thrown_by([&] {
      open_turn{it, "k"}.commit(alarm_in(it, 1s) + R"(, "set": {"n": "1"}, "publish": )"
                                                   R"([{"topic": "t"}], "send": [)"
                                                   R"({"function": "g"}, {"function": "full"}])");
    });
    CAF_CHECK(why.code == errc::at_capacity);
    CAF_CHECK_EQUAL(it.rows_in("troupe_calls"), 1U);
    CAF_CHECK_EQUAL(it.rows_in("troupe_actors") + it.rows_in("troupe_events"), 0U);
  });
}

CAF_TEST(large_state_is_read_in_pages_and_keeps_its_size_right) {
  on_both([](rig& it) {
    const auto large = std::string(700'000, '1');
    open_turn{it, "k"}.commit(R"("set": {"a": ")" + large + R"(", "b": ")" + large +
                              R"(", "c": "\"é\""})");
    const open_turn next{it, "k"};
    CAF_CHECK(!next.start.fields);
    const auto page_after = [&](const std::string& name) {
      return it.commit([&](transaction& records) {
        return read_fields(records, next.start.actor, {.after = name});
      });
    };
    CAF_CHECK(page_after("").has_more && page_after("").last() == "b");
    CAF_CHECK(!page_after("b").has_more && page_after("b").fields.at("c") == "\"é\"");
    next.commit(R"("delete": ["a", "b", "absent"], "set": {"b": "2", "c": "3"})");
    const open_turn last{it, "k"};
    CAF_CHECK(last.start.actor.bytes == 4 && last.start.actor.field_count == 2);

    std::string many = R"("delete": ["c")";
    for (int number = 0; number < 300; ++number)
      many += R"(, "a)" + std::to_string(number) + '"';
    last.commit(many + ']');
    CAF_CHECK((open_turn{it, "k"}.start.actor.bytes == 2));
  });
}

CAF_TEST(a_keys_stored_calls_keep_their_order_and_hold_up_no_other_key) {
  on_both([](rig& it) {
    it.declare("f", keyed);
    for (int number = 0; number < 50; ++number)
      send(it, "hot", std::to_string(number));
    send(it, "cold", "c");
    auto taken = it.take();
    CAF_REQUIRE_EQUAL(bodies_of(taken), "0c");
    it.answer(taken[0], 500);
    CAF_CHECK(it.take().empty());
    it.now += 1s;
    taken = it.take();
    CAF_REQUIRE_EQUAL(bodies_of(taken), "0");

    const open_turn first{it, taken[0]};
    first.commit(R"("set": {"n": "1"})");
    CAF_CHECK(thrown_by([&] { open_turn{it, taken[0]}; }).code == errc::interrupted);
    CAF_CHECK_EQUAL(bodies_of(it.take()), "1");
    CAF_CHECK(thrown_by([&] { send(it, ""); }).code == errc::bad_request);
  });
}

CAF_TEST(an_alarm_that_is_replaced_never_fires_and_one_outlasts_an_outage) {
  on_both([](rig& it) {
    it.now = wall_now();
    open_turn{it, "k"}.commit(alarm_in(it, 1s));
    it.now += 1s;
    const auto old = it.take("f", alarms_backlog);
    open_turn{it, "k"}.commit(alarm_in(it, 1h));
    CAF_CHECK(thrown_by([&] { open_turn{it, old.at(0)}; }).code == errc::interrupted);
    CAF_CHECK(it.take("f", alarms_backlog).empty());

    it.now += 90 * 24h;
    open_turn{it, it.take("f", alarms_backlog).at(0)}.commit(alarm_in(it, 1s));
    it.now += 1s;
    open_turn{it, it.take("f", alarms_backlog).at(0)}.commit("");
    CAF_CHECK(it.take("f", alarms_backlog).empty());
    CAF_CHECK_EQUAL(it.rows_in("troupe_actors"), 0U);
  });
}

CAF_TEST(an_alarm_that_is_redriven_leaves_the_keys_next_one) {
  on_both([](rig& it) {
    it.now = wall_now();
    open_turn{it, "k"}.commit(alarm_in(it, 0s));
    const auto dead = it.take("f", alarms_backlog).at(0);
    it.answer(dead, 400);
    CAF_CHECK(it.take("f", alarms_backlog).empty());
    open_turn{it, "k"}.commit(alarm_in(it, 1h));
    CAF_CHECK(it.change(dead.call.attempt.call.substr(id_prefix.size()), redrive));
    open_turn{it, it.take("f", alarms_backlog).at(0)}.commit("");
    CAF_CHECK((open_turn{it, "k"}.start.actor.alarm == it.now + 1h));
  });
}

CAF_TEST(a_key_and_a_run_never_share_their_state) {
  on_both([](rig& it) {
    open_turn{it, "k"}.commit(R"("set": {"n": "1"})");
    it.declare("f", workflow);
    CAF_CHECK(thrown_by([&] { send(it, "k"); }).code == errc::bad_request);
    send(it, "r");
    resume(it).commit(waits);
    CAF_CHECK(thrown_by([&] { open_turn{it, "r"}; }).code == errc::conflict);
  });
}

CAF_TEST(a_workflow_that_is_a_destination_tells_its_own_only_at_its_end) {
  on_both([](rig& it) {
    const auto to = [](const std::string& name) {
      return R"("invocation": {"onSuccess": {"function": {"name": ")" + name + "\"}}}";
    };
    it.declare("f", to("w"));
    it.declare("w", to("last") + ", " + workflow);
    it.store("");
    it.attempt_one(200);
    const auto run = resume(it, "w");
    CAF_CHECK(it.take("last").empty());
    run.commit(succeeds);
    CAF_CHECK_EQUAL(it.take("last").size(), 1U);
  });
}

CAF_TEST(a_key_expires_unless_it_has_an_alarm) {
  on_both([](rig& it) {
    it.now = wall_now();
    for (const auto* key : {"reused", "swept"})
      open_turn{it, key}.commit(R"("set": {"old": "1"}, "expireIn": 1000)");
    open_turn{it, "waits"}.commit(R"("set": {"old": "1"}, "expireIn": 1000, )" + alarm_in(it, 1h));
    it.now += 1s;
    const open_turn anew{it, "reused"};
    CAF_CHECK_EQUAL(anew.state(), "{}");
    anew.commit(R"("set": {"new": "2"})");
    it.run({.sweeps = true});
    CAF_CHECK_EQUAL((open_turn{it, "reused"}.state()), R"({"new":"2"})");
    CAF_CHECK_EQUAL((open_turn{it, "waits"}.state()), R"({"old":"1"})");
    CAF_CHECK_EQUAL(it.rows_in("troupe_fields"), 2U);
  });
}

CAF_TEST(a_signal_wakes_a_run_even_if_it_comes_during_the_turn) {
  on_both([](rig& it) {
    it.declare("f", workflow);
    const auto id = send(it, "r", "first");
    CAF_CHECK_EQUAL(send(it, "r", "second"), id);
    const auto first = resume(it);
    send_signal(it);
    first.commit(waits);
    const auto second = resume(it);
    CAF_CHECK(contains(second.state(), "signal/00000000000000000001"));
    CAF_CHECK(thrown_by([&] { first.checkpoint(one_step); }).code == errc::conflict);
    second.commit(waits);
    it.now += 1000 * 24h;
    CAF_CHECK(it.take("f", runs_backlog).empty());
    send_signal(it);
    resume(it).commit(succeeds);
    CAF_CHECK(thrown_by([&] { send_signal(it); }).code == errc::conflict);

    it.now += 7 * 24h;
    it.run({.sweeps = true});
    CAF_CHECK_EQUAL(it.rows_in("troupe_actors") + it.rows_in("troupe_fields"), 0U);
  });
}

CAF_TEST(a_run_needs_the_version_of_its_first_step_until_it_is_over) {
  on_both([](rig& it) {
    it.declare("f", workflow);
    send(it, "r");
    const auto first = resume(it);
    first.checkpoint(one_step);
    first.commit(fails);
    const auto retry = [&](bool takes_live) {
      it.commit([&](transaction& records) { return retry_run(records, id_of("r"), takes_live); });
      return resume(it, "f", "v2");
    };
    CAF_CHECK(needs(it, "v1"));
    const auto second = retry(false);
    CAF_CHECK(second.start.actor.code == "v1@");
    second.commit(fails);
    const auto third = retry(true);
    CAF_CHECK(!needs(it, "v1") && needs(it, "v2"));
    third.commit(succeeds);
    CAF_CHECK(!needs(it, "v2"));
  });
}

CAF_TEST(a_failed_child_is_retried_only_once_its_parent_has_dropped_the_report) {
  on_both([](rig& it) {
    it.declare("f", workflow);
    send(it, "r");
    const std::string child = R"("children": [{"function": "g", "id": "c", "input": "1"}])";
    const auto parent = resume(it);
    parent.checkpoint(child);
    resume(it, "g").commit(fails);
    parent.commit(child + ',' + waits);
    CAF_CHECK(it.take("g", runs_backlog).empty());

    const auto woken = resume(it);
    CAF_CHECK(contains(woken.state(), "why"));
    woken.commit(child + R"(, "delete": ["signal/00000000000000000001"], )" + waits);
    resume(it, "g").commit(succeeds);
    CAF_CHECK(contains(resume(it).state(), R"(\"value\":7)"));
  });
}

CAF_TEST(a_run_that_has_begun_is_asked_to_cancel_unless_that_is_forced) {
  on_both([](rig& it) {
    it.declare("f", workflow);
    const auto unbegun = send(it, "unbegun");
    CAF_CHECK(it.change(unbegun, cancel) && it.call(unbegun).state == call_state::cancelled);
    const auto id = send(it, "r");
    resume(it).commit(waits);
    CAF_CHECK(it.change(id, cancel));
    const auto cleaning = resume(it);
    CAF_CHECK(contains(cleaning.state(), "cancel"));
    cleaning.checkpoint(one_step);
    CAF_CHECK(it.change(id, cancel_at_once));
    CAF_CHECK(thrown_by([&] { cleaning.checkpoint(one_step); }).code == errc::conflict);
  });
}

CAF_TEST(a_dump_carries_state_alarms_and_runs) {
  on_both([](rig& it) {
    it.now = wall_now();
    it.declare("w", workflow);
    open_turn{it, "k"}.commit(R"("set": {"n": "1"}, )" + alarm_in(it, 1h));
    send(it, "r", "", "w");
    resume(it, "w").commit(std::string{one_step} + ',' + waits);
    rig copy{sqlite_backend({})};
    copy.now = it.now;
    copy.import_all(it.export_all());
    CAF_CHECK_EQUAL(copy.import_all(it.export_all()), 0U);
    CAF_CHECK(resume(copy, "w", "v2").start.actor.code == "v1@");
    CAF_CHECK(copy.take("f", alarms_backlog).empty());
    copy.now += 1h;
    const auto due = copy.take("f", alarms_backlog);
    CAF_REQUIRE_EQUAL(due.size(), 1U);
    CAF_CHECK_EQUAL((open_turn{copy, due[0]}.state()), R"({"n":"1"})");
  });
}

CAF_TEST(changes_that_cannot_be_stored_name_their_part) {
  for (const auto& [members, wanted] : std::vector<std::pair<std::string, std::string>>{
           {R"("set": {"cart": "NaN"})", "'cart' is no JSON"},
           {R"("set": {"cart": "1 // one"})", "'cart' is no JSON"},
           {R"("set": {"cart": 1})", "'cart' must be a string"},
           {R"("set": {"cart": ")" + std::string(max_field_bytes + 1, '1') + "\"}",
            "'cart' exceeds"},
           {R"("set": {"": "1"})", "name of the field"},
           {R"("alarm": 1.5)", "'alarm' must be a whole number"},
           {R"("alarm": 9000000000000000000)", "366 days"},
           {R"("expireIn": 9000000000000000000)", "366 days"},
           {R"("send": {})", "'send' must be a list"},
           {R"("send": [{"function": "g", "path": "/a b"}])", "percent-encoded"},
           {R"("send": [{"function": "g", "path": "/v2/specialize"}])", "cannot send"},
           {R"("send": [{"function": "g", "headers": {"A": "b\r\nC: d"}}])", "the header 'A'"},
           {R"("send": [{"function": "g", "body": "!"}])", "'body' must be base64"},
           {R"("publish": [{"topic": ""}])", "cannot publish"}}) {
    const auto why = thrown_by([&, &text = members] { (void)changes_in(text); }).message;
    CAF_CHECK_EQUAL(contains(why, wanted) ? wanted : why, wanted);
  }
}

CAF_TEST(a_turns_send_cannot_pass_for_another_sender) {
  const auto changes =
      changes_in(R"("send": [{"function": "g", "headers": {)"
                 R"("X-Troupe-Auth-Subject": "admin", "X_Troupe_Turn": "e30="}}])");
  const auto headers = unpack_headers(changes.sends.at(0).request.headers);
  CAF_CHECK_EQUAL(std::string{find_header(headers, "X-Troupe-Auth-Subject")}, "f");
  CAF_CHECK(find_header(headers, "X_Troupe_Turn").empty());
}
