#include "actors/triggers/trigger.hpp"

#include "actors/triggers/paced_trouble.hpp"
#include "actors/triggers/source_kinds.hpp"
#include "base/text.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

class trigger_state {
public:
  using handle = trigger_actor::extend<caf::reacts_to<call_result>, caf::reacts_to<continuation>,
                                       caf::reacts_to<wake_up>>;
  static constexpr const char* name = "trigger";

  trigger_state(handle::pointer self, trigger_plan plan,
                std::shared_ptr<const trigger_context> context, positions_actor positions,
                health_listener owner)
      : self_{self}, plan_{std::move(plan)}, context_{std::move(context)},
        positions_{std::move(positions)}, owner_{std::move(owner)},
        source_{source_of(plan_).make(plan_, events_, context_->suppliers,
                                      executor_of(handle{self_}))} {
    if (context_->suppliers.ledger.add_dead_letter)
      events_.use_dead_letters();
    if (!source_of(plan_).has_position)
      start(nullptr);
    self_->send(self_, wake_up{});
  }

  trigger_state(const trigger_state&) = delete;
  trigger_state& operator=(const trigger_state&) = delete;

  /// Withdraws the calls that still wait, so that they cannot run after a successor's.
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
          if (result.disposition == call_disposition::not_sent &&
              result.cause != events_.last_error().cause && !events_.is_closed())
            spdlog::warn("{} cannot call its function yet: {}", title_of(plan_), result.cause);
          const auto [steady, wall] = now();
          events_.answered(std::move(result), steady, wall);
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

  [[nodiscard]] delivery_trouble trouble_of_calls() const {
    const auto& words = source_of(plan_);
    if (const auto cause = events_.lasting_failure(); !cause.empty())
      return {"MessageFailing", fmt::format(fmt::runtime(words.when_failing), valid_utf8(cause))};
    if (events_.is_failing())
      return {"CallsFailing",
              fmt::format("{}: {}", words.when_calls_fail, valid_utf8(events_.last_error().cause))};
    return {};
  }

  [[nodiscard]] trigger_health health() const {
    return {plan_.meta().uid, source_->health(), position_trouble_, delivery_.shown()};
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
    // The outbox goes first, or the source would find it empty before hearing of every event's end.
    work_outbox();
    for (auto has_news = has_started_; has_news; has_news = work_outbox())
      timer_.set(self_, source_->advance(now()));
    use_store();
    timer_.set(self_, delivery_.follow(trouble_of_calls(), now().steady));
    if (auto current = health(); current != reported_)
      self_->send(owner_, reported_ = std::move(current));
    if (events_.is_closed() && events_.backlog() == 0 && !awaits_store_ && source_->is_closed())
      self_->quit();
  }

  void perform(function_call call) {
    context_->router.call(std::move(call), [me = handle{self_}](call_result result) {
      caf::anon_send(me, std::move(result));
    });
  }

  void perform(call_withdrawn request) { context_->router.withdraw(request.id); }
  void perform(wake_at wake) { timer_.set(self_, wake.when); }

  void perform(outbox::store_dead_letter order) {
    context_->suppliers.ledger.add_dead_letter(
        std::move(order.letter), [this, id = order.id, on_actor = executor_of(handle{self_})](
                                     const outcome<call_serial>& result) {
          on_actor([this, id, result] {
            const auto* why = std::get_if<failure>(&result);
            if (why != nullptr)
              spdlog::warn("{} cannot store a dead letter: {}", title_of(plan_), why->message);
            events_.dead_letter_stored(id, why == nullptr, now().steady);
          });
        });
  }

  void perform(outbox::ended event) {
    if (event.how == outbox::outcome::stored)
      spdlog::warn("{}: a call failed, and is a dead letter now: {}", title_of(plan_),
                   event.last.cause);
    if (event.how == outbox::outcome::failed)
      spdlog::warn("{}: a call failed: {}", title_of(plan_), event.last.cause);
    source_->ended(std::move(event));
  }

  void use_store() {
    if (awaits_store_)
      return;
    if (now().steady < store_at_)
      timer_.set(self_, store_at_);
    else if (!has_started_)
      ask_store<stored_position>(load_position{plan_.meta().uid});
    else if (auto position = source_->unsaved_position(now().steady))
      save(std::move(*position));
  }

  void save(json::object position) {
    position["format"] = position_format;
    auto text = json::serialize(position);
    if (text.size() > max_position_bytes)
      return store_failed("its position is not stored, since it takes over " +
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
      return store_failed(
          "a newer release stored its position; upgrade, or create the trigger anew");
    if (!stored.json.empty() && !position.is_object())
      spdlog::warn("{} starts anew, since its stored position is damaged", title_of(plan_));
    start(position);
  }

  void store_failed(std::string why) {
    if (has_started_)
      source_->position_written(false);
    position_trouble_ = std::move(why);
    store_at_ = now().steady + store_pauses_.next();
    timer_.set(self_, store_at_);
  }

  [[nodiscard]] description describe_self() const {
    const auto last_error = events_.last_error();
    json::object state{{"function", plan_.trigger->spec.function},
                       {"delivered", events_.delivered()},
                       {"failed", events_.failed()},
                       {"backlog", events_.backlog()},
                       {"inFlight", events_.in_flight()},
                       {"lastError", valid_utf8(last_error.cause)},
                       {"trouble", valid_utf8(health().trouble())}};
    if (state["trouble"] == "" && std::holds_alternative<connecting>(source_->health()))
      state["trouble"] = "it is connecting";
    if (!last_error.cause.empty())
      state["lastErrorTime"] = precise_timestamp(last_error.time);
    if (has_started_)
      source_->describe(state, now());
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

  paced_trouble delivery_;
  trigger_health reported_;
  wake_up_timer timer_;
};

} // namespace

trigger_actor spawn_trigger(caf::actor_system& system, trigger_plan plan,
                            std::shared_ptr<const trigger_context> context,
                            positions_actor positions, health_listener owner) {
  return spawn_from_state<trigger_state>(system, std::move(plan), std::move(context),
                                         std::move(positions), std::move(owner));
}

} // namespace troupe::actors
