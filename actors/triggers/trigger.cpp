#include "actors/triggers/trigger.hpp"

#include "messages/protocols/hosting.hpp"
#include "messages/text.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

struct source_work {
  std::function<void()> run;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(actors::source_work)

namespace troupe::actors {

namespace {

class trigger_state {
public:
  using handle = trigger_actor::extend<caf::reacts_to<call_result>, caf::reacts_to<source_work>,
                                       caf::reacts_to<tick>>;
  static constexpr const char* name = "trigger";

  trigger_state(handle::pointer self, trigger_plan plan,
                std::shared_ptr<const trigger_context> context, positions_actor positions,
                health_listener owner)
      : self_{self}, plan_{std::move(plan)}, context_{std::move(context)},
        positions_{std::move(positions)}, owner_{std::move(owner)}, source_{make_source()} {
    if (!plan_.has_position())
      start(nullptr);
    self_->send(self_, tick{});
  }

  trigger_state(const trigger_state&) = delete;
  trigger_state& operator=(const trigger_state&) = delete;

  /// Whoever runs the trigger next must not be overtaken by our calls that still wait.
  ~trigger_state() {
    events_.close();
    for (const auto& effect : events_.advance(now().steady))
      if (const auto* withdrawn = std::get_if<call_withdrawn>(&effect))
        perform(*withdrawn);
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](function_slots slots) {
          source_->set_slots(slots.count);
          settle();
        },
        [this](retire) {
          events_.close();
          store_at_ = {};
          settle();
          return done{};
        },
        [this](call_result& result) {
          if (result.fate == call_fate::not_sent && result.cause != events_.last_error() &&
              !events_.is_closed())
            spdlog::warn("{} cannot call its function yet: {}", plan_.title(), result.cause);
          events_.answered(std::move(result), now().steady);
          settle();
        },
        [this](source_work& work) {
          work.run();
          settle();
        },
        [this](tick) {
          alarm_.rang(now().steady);
          settle();
        },
    };
  }

private:
  [[nodiscard]] moment now() const { return {self_->clock().now(), wall_now()}; }

  std::unique_ptr<event_source> make_source() {
    if (plan_.what == kind::time_trigger)
      return make_timer(plan_, events_);
    const auto make = plan_.what == kind::watch_trigger ? make_watch : make_queue;
    return make(plan_, events_, context_->suppliers, [me = handle{self_}](auto work) {
      caf::anon_send(me, source_work{std::move(work)});
    });
  }

  void start(const json::value& position) {
    source_->start(position, now());
    has_started_ = true;
  }

  /// Returns whether an event has ended.
  bool work_outbox() {
    auto has_any_ended = false;
    for (auto& effect : events_.advance(now().steady)) {
      has_any_ended |= std::holds_alternative<outbox::ended>(effect);
      std::visit([this](auto& one) { this->perform(std::move(one)); }, effect);
    }
    return has_any_ended;
  }

  void settle() {
    // First, or the source would take an empty outbox to mean that it has heard of every end.
    work_outbox();
    for (auto has_news = has_started_; has_news; has_news = work_outbox())
      alarm_.set(self_, source_->advance(now()));
    use_store();
    if (trigger_health health{plan_.meta().uid, source_->trouble(), position_trouble_};
        health != reported_)
      self_->send(owner_, reported_ = std::move(health));
    if (events_.is_closed() && events_.backlog() == 0 && !awaits_store_ && source_->has_let_go())
      self_->quit();
  }

  void perform(function_call call) {
    context_->router.call(std::move(call), [me = handle{self_}](call_result result) {
      caf::anon_send(me, std::move(result));
    });
  }

  void perform(call_withdrawn request) { context_->router.withdraw(request.id); }
  void perform(wake_at wake) { alarm_.set(self_, wake.when); }

  void perform(outbox::ended event) {
    if (event.how == outbox::outcome::failed)
      spdlog::warn("{}: a call failed: {}", plan_.title(), event.last.cause);
    source_->ended(std::move(event));
  }

  void use_store() {
    if (awaits_store_)
      return;
    if (now().steady < store_at_)
      alarm_.set(self_, store_at_);
    else if (!has_started_)
      ask_store<stored_position>(load_position{plan_.meta().uid});
    else if (auto position = source_->unsaved_position(now().steady))
      save(std::move(*position));
  }

  void save(json::object position) {
    position["format"] = position_format;
    auto text = json::serialize(position);
    if (text.size() > max_position_bytes)
      return store_failed("its place is not stored, since it takes over " +
                          std::to_string(max_position_bytes) + " bytes; watch fewer objects");
    ask_store<done>(save_position{plan_.meta().uid, std::move(text)});
  }

  template <class Reply, class Request>
  void ask_store(Request request) {
    awaits_store_ = true;
    self_->request(positions_, caf::infinite, std::move(request))
        .then(
            [this](const Reply& reply) {
              awaits_store_ = false;
              position_trouble_.clear();
              store_answered(reply);
              settle();
            },
            [this](const caf::error& why) {
              awaits_store_ = false;
              store_failed(to_failure(why).message);
              settle();
            });
  }

  void store_answered(done /*reply*/) {
    store_pauses_.reset();
    source_->position_written(true);
  }

  void store_answered(const stored_position& stored) {
    const auto position = json_or_null(stored.json);
    if (number_at(position, {"format"}) > position_format)
      return store_failed("a newer release stored its place; upgrade, or create the trigger anew");
    if (!stored.json.empty() && !position.is_object())
      spdlog::warn("{} starts anew, since its stored place is damaged", plan_.title());
    start(position);
  }

  void store_failed(std::string why) {
    if (has_started_)
      source_->position_written(false);
    position_trouble_ = std::move(why);
    store_at_ = now().steady + store_pauses_.next();
    alarm_.set(self_, store_at_);
  }

  [[nodiscard]] description describe_self() const {
    json::object state{{"function", plan_.trigger->spec.function},
                       {"delivered", events_.delivered()},
                       {"failed", events_.failed()},
                       {"backlog", events_.backlog()},
                       {"inFlight", events_.in_flight()},
                       {"lastError", valid_utf8(events_.last_error())},
                       {"trouble", valid_utf8(position_trouble_.empty()
                                                  ? source_->trouble().value_or("it is connecting")
                                                  : position_trouble_)}};
    if (has_started_)
      source_->describe(state);
    return {std::move(state), {}};
  }

  handle::pointer self_;
  trigger_plan plan_;
  std::shared_ptr<const trigger_context> context_;
  positions_actor positions_;
  health_listener owner_;
  outbox events_;
  std::unique_ptr<event_source> source_;
  bool has_started_ = false;

  bool awaits_store_ = false;
  time_point store_at_; ///< The end of a pause after a failure.
  back_off store_pauses_;
  std::string position_trouble_;

  trigger_health reported_;
  alarm_clock alarm_;
};

} // namespace

trigger_actor spawn_trigger(caf::actor_system& system, trigger_plan plan,
                            std::shared_ptr<const trigger_context> context,
                            positions_actor positions, health_listener owner) {
  return spawn_from_state<trigger_state>(system, std::move(plan), std::move(context),
                                         std::move(positions), std::move(owner));
}

} // namespace troupe::actors
