#include "actors/triggers/triggers.hpp"

#include "actors/last_children.hpp"
#include "actors/restart_policy.hpp"
#include "actors/triggers/source_kinds.hpp"
#include "base/text.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

/// How often we look whether our predecessor has let go of a trigger.
constexpr duration claim_interval = 20ms;

class triggers_state {
public:
  using handle = triggers_actor::extend_with<health_listener>::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "triggers";

  triggers_state(handle::pointer self, triggers_context context)
      : self_{self}, context_{std::move(context)},
        shared_{std::make_shared<const trigger_context>(context_.shared)},
        registry_{context_.broker} {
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
    report_last_children(self_->system(), "triggers", describe_self());
    for (const auto& [uid, one] : children_) {
      end(one.handle);
      context_.own_duty->release(uid);
    }
    end(positions_);
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const changes& batch) {
          for (const auto& uid : registry_.apply(batch, wall_now()))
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
            retire_child(uid, one);
          return triggers_left{uids_.size()};
        },
        [this](trigger_health& news) {
          note(std::move(news));
          publish();
        },
        [this](wake_up) {
          timer_.fired(self_->clock().now());
          for (const auto& uid : std::exchange(delayed_, {}))
            review(uid);
          publish();
        },
    };
  }

private:
  struct child {
    trigger_actor handle; ///< Null while the trigger has no actor.
    trigger_plan plan;
    trigger_health health;
    restart_policy restarts;
    bool is_retiring = false;
  };

  template <class Handle>
  static void end(const Handle& actor) {
    if (actor)
      caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
  }

  /// A successor starts only once its predecessor has ended, so a trigger never runs twice.
  void review(const std::string& uid) {
    const auto* wanted = registry_.find(uid);
    auto& one = children_[uid];
    if (one.handle && (wanted == nullptr || wanted->blocked ||
                       wanted->plan.meta().generation != one.plan.meta().generation ||
                       wanted->plan.settings != one.plan.settings))
      retire_child(uid, one);
    if (wanted == nullptr) {
      if (!one.handle)
        forget(uid);
      return;
    }
    if (!one.handle && self_->clock().now() < one.restarts.due()) {
      delayed_.insert(uid);
      timer_.set(self_, one.restarts.due());
    } else if (!one.handle && !wanted->blocked && !is_leaving_) {
      if (!context_.own_duty->claim(uid)) {
        delayed_.insert(uid);
        return timer_.set(self_, self_->clock().now() + claim_interval);
      }
      launch(one, wanted->plan);
    }
    if (one.handle)
      self_->send(one.handle, function_slots{wanted->slots});
    reports_.push_back(report_on(*wanted, one.health));
  }

  void launch(child& one, const trigger_plan& plan) {
    if (source_of(plan).has_position && !positions_) {
      positions_ = spawn_positions(self_->system(), context_.open_positions, registry_.uids());
      self_->monitor(positions_);
    }
    // Queues get no handle of the positions actor: a handle that outlived it would keep its thread.
    one = {spawn_trigger(self_->system(), plan, shared_,
                         source_of(plan).has_position ? positions_ : positions_actor{},
                         handle{self_}),
           plan,
           {},
           one.restarts};
    uids_[one.handle.address()] = plan.meta().uid;
    self_->monitor(one.handle);
  }

  void retire_child(const std::string& uid, child& one) {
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
    if (const auto trouble = news.trouble(); trouble != one.health.trouble())
      spdlog::log(trouble.empty() ? spdlog::level::info : spdlog::level::warn, "{}: {}",
                  title_of(one.plan), trouble.empty() ? "it works again" : trouble);
    one.health = std::move(news);
    review(std::string{one.health.uid});
  }

  void trigger_ended(const caf::down_msg& down) {
    const auto uid = uids_.extract(down.source).mapped();
    auto& one = children_.at(uid);
    one.handle = nullptr;
    context_.own_duty->release(uid);
    if (down.reason && !one.is_retiring) {
      spdlog::warn("restarting the {}: {}", title_of(one.plan),
                   self_->system().render(down.reason));
      one.restarts.ended(down.reason, self_->clock().now());
    }
    review(uid);
  }

  /// Also ends the timers and watches, since the positions that they read may be out of date.
  void positions_ended(const caf::error& why) {
    spdlog::warn("restarting the positions: {}", self_->system().render(why));
    positions_ = nullptr;
    ++positions_restarts_;
    for (const auto& [uid, one] : children_)
      if (source_of(one.plan).has_position)
        end(one.handle);
  }

  void publish() {
    if (!reports_.empty())
      self_->send(context_.store, write_statuses{std::exchange(reports_, {})});
    if (has_first_batch_ && unconfirmed_.empty())
      flushes_.answer();
  }

  /// The reason and message of each `Ready` condition that is not true, by the trigger's title.
  [[nodiscard]] json::object not_ready() const {
    json::object all;
    for (const auto& [uid, one] : children_) {
      const auto* trigger = registry_.find(uid);
      if (trigger == nullptr)
        continue;
      if (const auto ready = readiness(*trigger, one.health); ready.status != condition::truth::yes)
        all[title_of(trigger->plan)] =
            json::object{{"reason", ready.reason}, {"message", valid_utf8(ready.message)}};
    }
    return all;
  }

  [[nodiscard]] description describe_self() const {
    description result{{{"timers", registry_.count(kind::time_trigger)},
                        {"watches", registry_.count(kind::watch_trigger)},
                        {"queues", registry_.count(kind::queue_trigger)},
                        {"blocked", registry_.obstacles()},
                        {"notReady", not_ready()}},
                       {}};
    if (positions_)
      result.children.push_back({"positions", "positions", positions_restarts_, positions_});
    for (const auto& [uid, one] : children_)
      if (one.handle)
        result.children.push_back({source_of(one.plan).noun, one.plan.meta().key.text(),
                                   one.restarts.count(), one.handle});
    return result;
  }

  handle::pointer self_;
  triggers_context context_;
  std::shared_ptr<const trigger_context> shared_;
  trigger_registry registry_;
  positions_actor positions_; ///< Null until a trigger needs it.
  std::size_t positions_restarts_ = 0;
  std::map<std::string, child> children_; ///< By uid.
  std::map<caf::actor_addr, std::string> uids_;
  std::set<std::string> delayed_;     ///< Triggers that wait to be restarted, or claimed.
  std::set<std::string> unconfirmed_; ///< Triggers that have not answered `retire` yet.
  std::vector<status_report> reports_;
  held_flushes flushes_;
  bool has_first_batch_ = false;
  bool is_leaving_ = false;
  wake_up_timer timer_;
};

} // namespace

triggers_actor spawn_triggers(caf::actor_system& system, triggers_context context) {
  return spawn_from_state<triggers_state>(system, std::move(context));
}

} // namespace troupe::actors
