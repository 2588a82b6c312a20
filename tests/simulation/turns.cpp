// Two runners that both own every key, on one ledger. Clients count on the keys and repeat what
// fails, while workers fail and commits are late, lost, or made without their sender's knowledge.

#include "base/json.hpp"
#include "tests/simulation/scenarios.hpp"
#include "tests/unit/ledger_rig.hpp"
#include "turns/runner.hpp"

#include <fmt/core.h>

#include <list>

namespace troupe::simulation {

namespace {

constexpr duration storm_length = 5s;
constexpr duration calm_length = 5min;
constexpr int request_count = 16;

void require(bool holds, const std::string& promise) {
  if (!holds)
    throw violation{promise};
}

struct request {
  std::string key;
  bool adds = true; ///< Or else it only reads.
  time_point began = never;
  time_point ended = never;
  std::uint64_t count = 0; ///< As answered.
};

class scenario {
public:
  scenario(std::uint64_t seed, turn_bug planted) : time_{seed}, planted_{planted} {
    const auto stored = test::function_object("f", R"("keyed": {"from": "header:K"})");
    auto keyed = std::make_shared<resolved_function>();
    keyed->source = std::make_shared<function>(parse_as<function>(kind::function, stored.json));
    for (std::size_t node = 0; node < writers_.size(); ++node)
      owners_.emplace_back(
          turns::surroundings{.find = [keyed](const object_key&) { return keyed; },
                              .workers = {std::bind_front(&scenario::work, this, node), {}},
                              .submit = std::bind_front(&scenario::submit, this, node),
                              .now = [this] { return time_.now(); }});
  }

  std::string run() {
    for (int number = 0; number < request_count; ++number) {
      auto& one = requests_.emplace_back(request{time_.one_in(3) ? "a" : "b", !time_.one_in(4)});
      time_.after(duration{time_.below(storm_length.count())}, [this, &one, number] {
        one.began = time_.now();
        send(one, number);
      });
    }
    time_.run_for(storm_length);
    is_calm_ = true;
    time_.run_for(calm_length);
    check_the_end();
    return fmt::format("{} calls, {} lost to the other owner", last_id_, conflicts_);
  }

private:
  [[nodiscard]] bool strikes(std::uint64_t cases) { return !is_calm_ && time_.one_in(cases); }

  /// Each node's work keeps its order, as its ledger's thread makes it.
  void submit(std::size_t node, ledger::access /*mode*/, std::size_t /*bytes*/,
              const turns::surroundings::work& job, const turns::surroundings::then& then) {
    time_.at(writers_.at(node).arrival(time_, is_calm_ ? 10ms : 1s), [=, this] {
      const failure lost{errc::unavailable, "lost"};
      if (strikes(20))
        return then(lost);
      const auto done = attempt([&] {
        return ledger_.commit([&](ledger::transaction& records) {
          job(records);
          if (planted_ == turn_bug::a_commit_ignores_the_version)
            records.run("UPDATE troupe_actors SET version = 1", {});
          return true;
        });
      });
      if (const auto* why = std::get_if<failure>(&done))
        then(*why);
      else
        then(strikes(20) ? std::optional{lost} : std::nullopt);
    });
  }

  /// A counter, which also sends a call for each count. One that fails has changes all the same.
  void work(std::size_t node, const function_call& call, const call_service::listener& then) {
    require(running_.emplace(node, call.turn.key).second, "a node runs two turns of one key");
    const std::string_view lines = call.turn.head_lines;
    const auto header = lines.substr(0, lines.find('\r')).substr(lines.find(' ') + 1);
    const auto turn = parse_json(base64_decode(header).value());
    const auto adds = call.method == "POST";
    const auto count = std::to_string(
        parse_integer<int>(text_at(turn, {"fields", "n"})).value_or(0) + (adds ? 1 : 0));
    call_result result{call.id, call_disposition::answered, "", strikes(10) ? 500 : 200, {}, count};
    if (adds)
      result.headers.emplace_back(
          turns::changes_header,
          base64_encode(
              fmt::format(R"({{"set": {{"n": "{}"}}, "send": [{{"function": "g"}}]}})", count)));
    time_.after(time_.up_to(is_calm_ ? 100ms : 3s), [=, this, key = call.turn.key] {
      running_.erase({node, key});
      then(result);
    });
  }

  void send(request& one, int number) {
    function_call call{++last_id_, {test::ledger_rig::key("f")}, one.adds ? "POST" : "GET"};
    call.headers = {{"K", one.key}, {"Idempotency-Key", one.adds ? std::to_string(number) : ""}};
    call.wants_answer = true;
    auto& owner = time_.one_in(2) ? owners_.front() : owners_.back();
    owner.call(std::move(call), [this, &one, number](const call_result& result) {
      conflicts_ += find_header(result.headers, "X-Troupe-Error") == "turn_conflict" ? 1 : 0;
      require(result.status == 200 || result.status >= 500, "a call got " + result.body);
      if (result.status != 200)
        return time_.after(time_.up_to(1s), [this, &one, number] { send(one, number); });
      one.count = parse_integer<std::uint64_t>(result.body).value();
      one.ended = time_.now();
    });
  }

  /// A counter is linearizable if its additions are numbered without a gap, and no call sees less
  /// than one that had ended before it began, or an addition that began after its own end.
  void check_the_end() {
    std::map<std::string, std::set<std::uint64_t>> counts;
    std::uint64_t additions = 0;
    for (const auto& one : requests_) {
      require(one.ended != never, "a call has no answer");
      additions += one.adds ? 1 : 0;
      require(!one.adds || counts[one.key].insert(one.count).second,
              "two turns have both counted to " + std::to_string(one.count));
      for (const auto& earlier : requests_)
        require(earlier.key != one.key || earlier.ended >= one.began ||
                    earlier.count + (one.adds ? 1 : 0) <= one.count,
                "a turn has missed one that had ended before it");
    }
    ledger_.commit([&](ledger::transaction& records) {
      for (const auto& [key, seen] : counts)
        require(*seen.rbegin() == seen.size() &&
                    read_field(records, read_actor(records, {test::ledger_rig::key("f"), key}),
                               "n") == std::to_string(seen.size()),
                "a turn was lost or doubled");
      require(records.backlog({test::ledger_rig::key("g")}).accepted == additions,
              "a send was lost or doubled");
      return true;
    });
    for (const auto& owner : owners_)
      require(owner.open_turns() == 0 && owner.live_keys().empty(), "an idle key takes memory");
  }

  timeline time_;
  turn_bug planted_;
  test::ledger_rig ledger_{ledger::sqlite_backend({})};
  std::array<lane, 2> writers_;
  std::list<turns::runner> owners_;
  std::list<request> requests_;
  std::set<std::pair<std::size_t, std::string>> running_;
  call_id last_id_ = 0;
  std::size_t conflicts_ = 0;
  bool is_calm_ = false;
};

} // namespace

std::string run_turns(std::uint64_t seed, turn_bug planted) {
  return scenario{seed, planted}.run();
}

} // namespace troupe::simulation
