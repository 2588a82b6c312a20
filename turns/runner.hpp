#pragma once

#include "turns/key_claims.hpp"
#include "turns/key_queues.hpp"
#include "turns/protocol.hpp"

#include <mutex>

namespace troupe::turns {

/// What a runner works with. Each member returns at once, and calls back on any thread.
struct surroundings {
  using work = std::function<void(ledger::transaction&)>;
  using then = std::function<void(std::optional<failure>)>;

  function_finder find;
  call_service workers; ///< This node's router.
  /// Brings a call to the runner of the router that owns its key. Null if there is only one.
  call_service owners = {};
  /// Does work in the order given, and calls back once that is committed. Null without a ledger.
  std::function<void(ledger::access, std::size_t bytes, work, then)> submit = {};
  std::function<time_point()> now = steady_clock::now;
  std::shared_ptr<const duty> own_duty = std::make_shared<const duty>();
};

/// A key that has a turn under way.
struct live_key {
  std::string name;
  std::size_t waiting = 0;
  std::uint64_t turns = 0;
  duration busy_for = {};
  std::optional<ledger::turn_start> start = {}; ///< Once its state has been read.
};

/// Stands before the router, and makes each call to a keyed function or a workflow a turn: it waits
/// for its key, gets the key's state, is made, and has its changes committed before its result is
/// told. Other calls pass through.
///
/// It is no actor, since a mailbox would add two thread switches to each of a hot key's turns. Any
/// thread may use it, and no callback runs under its lock.
class runner {
public:
  explicit runner(surroundings around) : around_{std::move(around)}, claims_{around_.own_duty} {}

  // As in `call_service`.
  void call(function_call wanted, call_service::listener then);
  void withdraw(call_id id);

  [[nodiscard]] std::size_t open_turns() const;
  [[nodiscard]] std::vector<live_key> live_keys() const;

  /// Before a successor is started. Turns that are under way claim their keys, and so do all that
  /// begin while the result lives.
  [[nodiscard]] std::shared_ptr<void> expect_company();

  /// Before its surroundings end.
  void stop() { claims_.stop(); }

private:
  struct open_turn;
  using turn_ptr = std::shared_ptr<open_turn>;

  void start_run(function_call wanted, const call_service::listener& then);
  void send_to_owner(function_call wanted, call_service::listener then);
  void enqueue(const turn_ptr& turn);
  void begin(const turn_ptr& turn);
  void read_state(const turn_ptr& turn);
  void run(const turn_ptr& turn, ledger::turn_start start);
  void commit(const turn_ptr& turn, call_result answer);
  /// Lets the key's next call begin.
  void pass(const turn_ptr& turn);
  void finish(const turn_ptr& turn, call_result result);
  void end(const turn_ptr& turn, call_result result);

  const surroundings around_;
  key_claims claims_;
  mutable std::mutex mutex_;
  key_queues queues_;
  std::unordered_map<call_id, turn_ptr> turns_;
  std::set<call_id> at_owners_;
  std::weak_ptr<void> expected_company_;
};

} // namespace troupe::turns
