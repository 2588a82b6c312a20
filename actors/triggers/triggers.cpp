#include "actors/triggers/triggers.hpp"

#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

/// An actor that fails at every start is tried at this pace, not in a busy loop.
constexpr duration restart_pause = 250ms;

class triggers_state {
public:
  using handle = triggers_actor::extend_with<health_listener>::extend<caf::reacts_to<tick>>;
  static constexpr const char* name = "triggers";

  triggers_state(handle::pointer self, triggers_context context)
      : self_{self}, context_{std::move(context)},
        shared_{std::make_shared<const trigger_context>(context_.shared)}, book_{context_.broker} {
    self_->set_down_handler([this](const caf::down_msg& down) {
      if (positions_ && down.source == positions_.address())
        positions_ended(down.reason);
      else
        trigger_ended(down);
      publish();
    });
    self_->send(context_.watcher, subscribe{handle{self_}});
  }

  triggers_state(const triggers_state&) = delete;
  triggers_state& operator=(const triggers_state&) = delete;

  ~triggers_state() {
    for (const auto& [uid, one] : children_)
      end(one.handle);
    end(positions_);
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const changes& batch) {
          for (const auto& uid : book_.apply(batch, wall_now()))
            review(uid);
          has_first_batch_ = true;
          publish();
        },
        [this](flush) {
          auto reply = flushes_.hold(self_);
          publish();
          return reply;
        },
        [this](retire_triggers) {
          is_leaving_ = true;
          for (auto& [uid, one] : children_)
            dismiss(uid, one);
          return triggers_left{uids_.size()};
        },
        [this](trigger_health& news) {
          note(std::move(news));
          publish();
        },
        [this](tick) {
          alarm_.rang(self_->clock().now());
          for (const auto& uid : std::exchange(failed_, {}))
            review(uid);
          publish();
        },
    };
  }

private:
  struct child {
    trigger_actor handle; ///< Null while it has none.
    trigger_plan plan;
    trigger_health health;
    std::size_t restarts = 0;
    bool is_retiring = false;
  };

  template <class Handle>
  static void end(const Handle& actor) {
    if (actor)
      caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
  }

  /// A successor starts only once its predecessor has ended, so a trigger never runs twice.
  void review(const std::string& uid) {
    const auto* wanted = book_.find(uid);
    auto& one = children_[uid];
    if (one.handle && (wanted == nullptr || wanted->blocked ||
                       wanted->plan.meta().generation != one.plan.meta().generation ||
                       wanted->plan.settings != one.plan.settings))
      dismiss(uid, one);
    if (wanted == nullptr) {
      if (!one.handle)
        forget(uid);
      return;
    }
    if (!one.handle && !wanted->blocked && !is_leaving_ && !failed_.contains(uid))
      launch(one, wanted->plan);
    if (one.handle)
      self_->send(one.handle, function_slots{wanted->slots});
    reports_.push_back(report_on(*wanted, one.health.source_trouble, one.health.position_trouble));
  }

  void launch(child& one, const trigger_plan& plan) {
    if (plan.has_position() && !positions_) {
      positions_ = spawn_positions(self_->system(), context_.open_positions, book_.uids());
      self_->monitor(positions_);
    }
    // A handle that outlived the actor would keep its thread.
    one = {spawn_trigger(self_->system(), plan, shared_,
                         plan.has_position() ? positions_ : positions_actor{}, handle{self_}),
           plan,
           {},
           one.restarts};
    uids_[one.handle.address()] = plan.meta().uid;
    self_->monitor(one.handle);
  }

  void dismiss(const std::string& uid, child& one) {
    if (!one.handle || std::exchange(one.is_retiring, true))
      return;
    one.health = {};
    const auto heard = [this, uid] {
      unconfirmed_.erase(uid);
      publish();
    };
    unconfirmed_.insert(uid);
    self_->request(one.handle, caf::infinite, retire{})
        .then([heard](done) { heard(); }, [heard](const caf::error&) { heard(); });
  }

  void forget(const std::string& uid) {
    children_.erase(uid);
    if (positions_)
      self_->send(positions_, forget_position{uid});
  }

  void note(trigger_health news) {
    auto& one = children_.at(news.uid);
    if (one.is_retiring)
      return;
    const auto trouble_in = [](const trigger_health& health) {
      return health.position_trouble.empty() ? health.source_trouble.value_or("")
                                             : health.position_trouble;
    };
    if (const auto trouble = trouble_in(news); trouble != trouble_in(one.health))
      spdlog::log(trouble.empty() ? spdlog::level::info : spdlog::level::warn, "{}: {}",
                  one.plan.title(), trouble.empty() ? "it works again" : trouble);
    one.health = std::move(news);
    review(one.health.uid);
  }

  void trigger_ended(const caf::down_msg& down) {
    const auto uid = uids_.extract(down.source).mapped();
    auto& one = children_.at(uid);
    one.handle = nullptr;
    if (down.reason && !one.is_retiring) {
      spdlog::warn("restarting the {}: {}", one.plan.title(), self_->system().render(down.reason));
      ++one.restarts;
      failed_.insert(uid);
      alarm_.set(self_, self_->clock().now() + restart_pause);
    }
    review(uid);
  }

  /// What they read from it may be out of date.
  void positions_ended(const caf::error& why) {
    spdlog::warn("restarting the positions: {}", self_->system().render(why));
    positions_ = nullptr;
    ++positions_restarts_;
    for (const auto& [uid, one] : children_)
      if (one.plan.has_position())
        end(one.handle);
  }

  void publish() {
    if (!reports_.empty())
      self_->send(context_.store, write_statuses{std::exchange(reports_, {})});
    if (has_first_batch_ && unconfirmed_.empty())
      flushes_.answer();
  }

  [[nodiscard]] description describe_self() const {
    description result{{{"timers", book_.count(kind::time_trigger)},
                        {"watches", book_.count(kind::watch_trigger)},
                        {"queues", book_.count(kind::queue_trigger)},
                        {"blocked", book_.obstacles()}},
                       {}};
    if (positions_)
      result.children.push_back({"positions", "positions", positions_restarts_, positions_});
    for (const auto& [uid, one] : children_)
      if (one.handle)
        result.children.push_back(
            {one.plan.noun(), one.plan.meta().key.text(), one.restarts, one.handle});
    return result;
  }

  handle::pointer self_;
  triggers_context context_;
  std::shared_ptr<const trigger_context> shared_;
  trigger_book book_;
  positions_actor positions_; ///< Null until a trigger needs it.
  std::size_t positions_restarts_ = 0;
  std::map<std::string, child> children_; ///< By uid.
  std::map<caf::actor_addr, std::string> uids_;
  std::set<std::string> failed_;      ///< They start again with the next tick.
  std::set<std::string> unconfirmed_; ///< They may not know yet that they are to retire.
  std::vector<status_report> reports_;
  held_flushes flushes_;
  bool has_first_batch_ = false;
  bool is_leaving_ = false;
  alarm_clock alarm_;
};

} // namespace

triggers_actor spawn_triggers(caf::actor_system& system, triggers_context context) {
  return spawn_from_state<triggers_state>(system, std::move(context));
}

} // namespace troupe::actors
