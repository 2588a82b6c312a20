#include "actors/dispatcher/dispatcher.hpp"

#include "actors/dispatcher/round_planner.hpp"
#include "base/text.hpp"
#include "messages/delivery_catalog.hpp"
#include "messages/protocols/background.hpp"
#include "messages/protocols/hosting.hpp"

namespace troupe::actors {

namespace {

/// During a restart, nothing tells us of what the other process has stored or finished.
constexpr duration company_survey_interval = 100ms;

class dispatcher_state {
public:
  using handle = triggers_actor::extend<caf::reacts_to<call_result>, caf::reacts_to<continuation>,
                                        caf::reacts_to<wake_up>>;
  static constexpr const char* name = "dispatcher";

  dispatcher_state(handle::pointer self, dispatcher_context context)
      : self_{self}, context_{std::move(context)}, on_actor_{executor_of(handle{self_})},
        subscription_{context_.ledger.listen(
            [this, on_actor = on_actor_](const std::optional<backlog_news>& news) {
              on_actor([this, news] { hear(news); });
            })} {
    self_->send(context_.watcher, subscribe{handle{self_}});
  }

  dispatcher_state(const dispatcher_state&) = delete;
  dispatcher_state& operator=(const dispatcher_state&) = delete;

  /// Withdraws the calls that still wait for a worker, since a successor will make them again.
  ~dispatcher_state() {
    planner_.retire();
    for (const auto& effect : planner_.advance(now().steady))
      if (const auto* withdrawn = std::get_if<call_withdrawn>(&effect))
        perform(*withdrawn);
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"backlogs", planner_.backlogs()},
                              {"inFlight", planner_.in_flight()},
                              {"lastError", valid_utf8(planner_.trouble())}},
                             {}};
        },
        [this](const changes& batch) {
          follow(batch);
          settle();
        },
        [this](flush) { return first_batch_.pass(self_); },
        [this](retire_triggers) {
          planner_.retire();
          settle();
          return triggers_left{planner_.unfinished()};
        },
        [this](call_result& result) {
          planner_.answered(std::move(result), now().steady);
          settle();
        },
        [this](continuation& work) {
          work.run();
          settle();
        },
        [this](wake_up) {
          timer_.fired(now().steady);
          settle();
        },
    };
  }

private:
  [[nodiscard]] moment now() const { return {self_->clock().now(), wall_now()}; }

  void hear(const std::optional<backlog_news>& news) {
    if (news)
      planner_.heard(*news, now());
    else
      planner_.survey_by({});
  }

  void follow(const changes& batch) {
    for (const auto& keyspace : catalog_.apply(batch).abandoned_keyspaces)
      planner_.abandon(keyspace);
    for (const auto& [key, history] : batch.releases)
      planner_.function_changed(key);
    for (const auto& [key, trigger] : batch.of<event_trigger>(kind::queue_trigger))
      if (trigger)
        planner_.function_changed({key.ns, split_qualified(trigger->spec.function).first});
    has_catalog_ = true;
    first_batch_.open();
  }

  void settle() {
    // Without the functions' policies, calls would be judged by the defaults.
    if (has_catalog_)
      for (auto& effect : planner_.advance(now().steady))
        std::visit([this](auto& one) { this->perform(std::move(one)); }, effect);
  }

  void perform(delivery_round round) {
    if (round.held && context_.own_duty->has_company())
      planner_.survey_by(now().steady + company_survey_interval);
    context_.ledger.run_round(std::move(round),
                              [this, on_actor = on_actor_](outcome<round_reply> result) {
                                on_actor([this, result = std::move(result)]() mutable {
                                  planner_.round_ended(std::move(result), now());
                                });
                              });
  }

  void perform(function_call call) {
    context_.router.call(std::move(call), [me = handle{self_}](call_result result) {
      caf::anon_send(me, std::move(result));
    });
  }

  void perform(call_withdrawn request) const { context_.router.withdraw(request.id); }
  void perform(wake_at wake) { timer_.set(self_, wake.when); }

  handle::pointer self_;
  dispatcher_context context_;
  actor_executor on_actor_;
  delivery_catalog catalog_;
  bool has_catalog_ = false;
  first_batch_gate first_batch_;
  round_planner planner_;
  wake_up_timer timer_;
  std::shared_ptr<void> subscription_;
};

} // namespace

triggers_actor spawn_dispatcher(caf::actor_system& system, dispatcher_context context) {
  return spawn_from_state<dispatcher_state>(system, std::move(context));
}

} // namespace troupe::actors
