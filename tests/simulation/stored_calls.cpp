// The dispatcher's planner and the ledger's rules, on a real SQLite in memory. Commits are lost,
// late, or made without their sender's knowledge, and the dispatcher's node crashes or is replaced.

#include "actors/dispatcher/round_planner.hpp"
#include "base/json.hpp"
#include "base/overloaded.hpp"
#include "ledger/topics.hpp"
#include "ledger/views.hpp"
#include "tests/simulation/scenarios.hpp"
#include "tests/unit/ledger_rig.hpp"

#include <fmt/core.h>

#include <list>

namespace troupe::simulation {

namespace {

using ledger::call_state;
using ledger::transaction;

constexpr duration storm_length = 20s;
/// Shorter than the planner's sweep interval, whose survey would make up for a missed wake-up.
constexpr duration calm_length = 30s;

constexpr std::size_t concurrency = 2;

void require(bool holds, const std::string& promise) {
  if (!holds)
    throw violation{promise};
}

struct dispatcher_node {
  std::uint64_t id = 0;
  actors::round_planner planner = {};
  bool has_crashed = false;
  std::set<time_point> wake_ups = {};
};

struct running_call {
  const dispatcher_node* node;
  std::string function;
  std::string name;
};

/// What the functions have seen of one call, which its body names.
struct call_history {
  std::uint32_t last_attempt = 0;
  std::size_t successes = 0;
  bool may_repeat = false; ///< It was in flight at a fault.
};

class scenario {
public:
  scenario(std::uint64_t seed, ledger_bug planted) : time_{seed}, planted_{planted} {
    ledger_.random = [this] { return time_.fresh_base(); };
    const std::string policy =
        R"("invocation": {"concurrency": 2, "retry": )"
        R"({"maxAttempts": 1000, "backoffBase": "100ms", "backoffCap": "1s"})";
    ledger_.declare("f", policy + R"(, "onSuccess": {"function": {"name": "audit"}}})");
    ledger_.declare("g", policy + R"(, "rate": "20/s"})");
    ledger_.declare("audit", policy + "}");
    ledger_.subscribe("t", "g", R"("topic": "in")");
  }

  std::string run() {
    start_node();
    for (int number = 0; number < 20; ++number)
      time_.after(any_moment(), [this, number] { send(std::to_string(number)); });
    for (int faults = 0; faults < 3; ++faults)
      time_.after(any_moment(), [this] { replace_node(); });
    time_.run_for(storm_length);
    is_calm_ = true;
    time_.run_for(calm_length);
    check_the_end();
    return fmt::format("{} commits, {} attempts", commits_, attempts_);
  }

private:
  [[nodiscard]] duration any_moment() { return duration{time_.below(storm_length.count())}; }
  [[nodiscard]] bool strikes(std::uint64_t cases) { return !is_calm_ && time_.one_in(cases); }

  [[nodiscard]] actors::moment now() const {
    return {time_.now(),
            origin_ + std::chrono::floor<std::chrono::milliseconds>(time_.now() - timeline::start)};
  }

  /// Commits keep their order, as the writers' lock makes them, but any may be slow.
  template <class Work, class Then>
  void submit(const Work& work, const Then& then) {
    time_.at(writer_.arrival(time_, is_calm_ ? 10ms : 2s), [this, work, then] {
      using result = troupe::outcome<std::invoke_result_t<Work, transaction&>>;
      const failure lost{errc::unavailable, "lost"};
      if (strikes(15))
        return then(result{lost});
      ledger_.now = now().wall;
      const auto done = attempt([&] { return ledger_.commit(work); });
      if (const auto* why = std::get_if<failure>(&done))
        require(why->code == errc::conflict, why->message);
      ++commits_;
      for (const auto& news : ledger_.news)
        time_.after(time_.up_to(100ms), [this, news] { announce(news); });
      time_.after(time_.up_to(100ms),
                  [then, reply = strikes(15) ? result{lost} : done] { then(reply); });
    });
  }

  void announce(const backlog_news& news) {
    auto& node = nodes_.back();
    if (strikes(20)) // The connection broke, which the listener notices.
      node.planner.survey_by({});
    else
      node.planner.heard(news, now());
    advance(node);
  }

  /// A client repeats its request until it is acknowledged. Events are sent once.
  void send(const std::string& body) {
    if (time_.one_in(3) && !keyed_.contains(body))
      return submit(
          [this, body](transaction& records) {
            published_.push_back(body);
            return ledger::publish(records, test::ledger_rig::key("in"), {"text/plain", body});
          },
          [](const auto& /*result*/) {});
    const ledger::new_call fresh{
        .target = test::ledger_rig::key(
            keyed_.try_emplace(body, time_.one_in(2) ? "f" : "g").first->second),
        .request = {.body = body},
        .delay = time_.up_to(5s),
        .key = {ledger::repeat_key::type::idempotency, body}};
    submit([fresh](transaction& records) { return ledger::accept(records, fresh).id; },
           [this, body](const troupe::outcome<std::string>& id) {
             if (std::holds_alternative<failure>(id))
               send(body);
           });
  }

  void start_node() { advance(nodes_.emplace_back(dispatcher_node{nodes_.size() + 1})); }

  /// By a crash, or by a restart in which the old process finishes its calls.
  void replace_node() {
    auto& old = nodes_.back();
    old.planner.retire();
    if (time_.one_in(2))
      crash(old);
    else
      advance(old);
    start_node();
  }

  void crash(dispatcher_node& node) {
    node.has_crashed = true;
    for (const auto& body : unsettled_[node.id])
      histories_[body].may_repeat = true;
  }

  [[nodiscard]] bool is_alive(std::uint64_t id) const {
    return planted_ != ledger_bug::a_successor_takes_live_calls &&
           std::ranges::any_of(nodes_, [&](auto& one) { return one.id == id && !one.has_crashed; });
  }

  void advance(dispatcher_node& node) {
    if (node.has_crashed)
      return;
    for (auto& effect : node.planner.advance(time_.now()))
      std::visit(overloaded{[&](delivery_round& round) { run_round(node, round); },
                            [&](function_call& call) { run_call(node, call); },
                            [](call_withdrawn) {},
                            [&](actors::wake_at wake) {
                              if (node.wake_ups.insert(wake.when).second)
                                time_.at(wake.when, [this, &node] { advance(node); });
                            }},
                 effect);
    if (&node != &nodes_.back() && node.planner.unfinished() == 0)
      crash(node);
  }

  void run_round(dispatcher_node& node, const delivery_round& round) {
    const auto has_company = std::ranges::count(nodes_, false, &dispatcher_node::has_crashed) > 1;
    if (round.held && has_company)
      node.planner.survey_by(time_.now() + 1s);
    submit(
        [this, &node, round](transaction& records) {
          if (planted_ == ledger_bug::a_lost_take_is_forgotten && round.held)
            return ledger::run_round(records, as_if_all_were_held(round), identity_of(node));
          return ledger::run_round(records, round, identity_of(node));
        },
        [this, &node, round](const troupe::outcome<round_reply>& reply) {
          if (std::holds_alternative<round_reply>(reply))
            for (const auto& result : round.results)
              unsettled_[node.id].erase(result.result.body);
          node.planner.round_ended(reply, now());
          advance(node);
        });
  }

  [[nodiscard]] ledger::process_identity identity_of(const dispatcher_node& node) const {
    return {node.id, [this](std::uint64_t other) { return is_alive(other); }};
  }

  [[nodiscard]] static delivery_round as_if_all_were_held(delivery_round round) {
    for (call_serial serial = 1; serial < 100; ++serial)
      round.held->insert(serial);
    return round;
  }

  void run_call(dispatcher_node& node, const function_call& call) {
    const auto& function = call.target.function.name;
    const auto name = function == "audit"
                          ? "audit of " + text_at(parse_json(call.body), {"requestPayload"})
                          : call.body;
    if (strikes(10))
      return time_.after(time_.up_to(1s), [this, &node, id = call.id] { answer(node, {id}); });
    auto& seen = histories_[name];
    ++attempts_;
    require(running_for_live_nodes([&](auto& one) { return one.name == name; }) == 0,
            "the call " + name + " runs twice at once");
    require(running_for_live_nodes([&](auto& one) { return one.function == function; }) <
                concurrency,
            "too many calls of " + function + " run");
    require(seen.successes == 0 || seen.may_repeat,
            "the call " + name + " is repeated without a fault");
    require(call.attempt.number > seen.last_attempt, "an attempt at " + name + " repeats a number");
    seen.last_attempt = call.attempt.number;
    unsettled_[node.id].insert(name);
    const auto place = running_.insert(running_.end(), running_call{&node, function, name});
    time_.after(time_.up_to(is_calm_ ? 100ms : 5s), [this, &node, place, id = call.id] {
      const auto ended = std::move(*place);
      running_.erase(place);
      const auto status = strikes(5) ? 500 : 200;
      if (status == 200 && histories_[ended.name].successes++ == 0 && !node.has_crashed)
        finished_.push_back(ended.name);
      answer(node, {id, call_disposition::answered, "", status, {}, ended.name});
    });
  }

  void answer(dispatcher_node& node, call_result result) {
    node.planner.answered(std::move(result), time_.now());
    advance(node);
  }

  [[nodiscard]] std::size_t running_for_live_nodes(const auto& matches) const {
    return std::ranges::count_if(running_,
                                 [&](auto& one) { return !one.node->has_crashed && matches(one); });
  }

  void check_the_end() {
    std::uint64_t of_f = 0;
    for (const auto& [body, function] : keyed_) {
      require(histories_[body].successes > 0, "the call " + body + " was lost");
      of_f += function == "f" ? 1 : 0;
    }
    for (const auto& body : published_)
      require(histories_[body].successes > 0, "the event " + body + " was lost");
    const auto place_of = [&](const std::string& body) {
      return std::ranges::find(published_, body);
    };
    std::erase_if(finished_, [&](const auto& name) { return place_of(name) == published_.end(); });
    require(std::ranges::is_sorted(finished_, {}, place_of), "events have changed their order");

    std::uint64_t finished = 0;
    for (const auto& [backlog, running, oldest] :
         ledger_.commit([](transaction& records) { return list_backlogs(records, {}); })) {
      require(backlog.open == ledger::tally{} && backlog.dead == ledger::tally{},
              "a call is left over");
      require(backlog.key.function.name != "audit" || backlog.accepted == of_f,
              "a destination was not told exactly once");
      finished += backlog.finished.calls;
    }
    const auto rows = ledger_.commit([](transaction& records) {
      return list_calls(records, {}, call_state::succeeded, {}, 1000).size();
    });
    require(rows == finished && rows == keyed_.size() + published_.size() + of_f,
            "a request was stored twice, or a tally is wrong");
  }

  timeline time_;
  ledger_bug planted_;
  test::ledger_rig ledger_{ledger::sqlite_backend({})};
  const wall_time origin_ = ledger_.now;
  lane writer_;
  std::list<dispatcher_node> nodes_; ///< The last one delivers.
  std::list<running_call> running_;
  std::map<std::uint64_t, std::set<std::string>> unsettled_; ///< By node, as far as it knows.
  std::map<std::string, std::string> keyed_;                 ///< Each body's function.
  std::vector<std::string> published_;
  std::vector<std::string> finished_;
  std::map<std::string, call_history> histories_;
  std::size_t commits_ = 0;
  std::size_t attempts_ = 0;
  bool is_calm_ = false;
};

} // namespace

std::string run_stored_calls(std::uint64_t seed, ledger_bug planted) {
  return scenario{seed, planted}.run();
}

} // namespace troupe::simulation
