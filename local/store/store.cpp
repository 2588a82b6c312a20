#include "local/store/store.hpp"

#include "local/store/object_store.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::local {

namespace {

/// Nothing tells a process that a disk has room again.
constexpr duration retry_pause = 1s;
/// Nor that another process has written.
constexpr duration follow_pause = 20ms;

template <class Work>
auto attempt(Work work) -> caf::result<decltype(work())> {
  try {
    return work();
  } catch (const std::exception& thrown) {
    return to_error(failure_of(thrown));
  }
}

class store_state {
public:
  using handle = store_actor::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "store";

  store_state(handle::pointer self, const store_settings& settings)
      : self_{self}, objects_{settings.file, settings.key, settings.reserve},
        reserve_{settings.reserve}, duty_{settings.own_duty} {
    follow_company();
    plan_retry();
  }
  store_state(const store_state&) = delete;
  store_state& operator=(const store_state&) = delete;

  ~store_state() {
    for (auto& one : watches_)
      one.reply.deliver(caf::make_error(caf::sec::request_receiver_down));
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"version", objects_.version()}, {"watches", watches_.size()}}, {}};
        },
        [this](const get_object& request) {
          return attempt([&] { return objects_.get(request); });
        },
        [this](const list_objects& request) {
          return attempt([&] { return objects_.list(request); });
        },
        [this](const write_object& request) {
          auto outcome = attempt([&] { return objects_.write(request); });
          answer_watches();
          plan_retry();
          return outcome;
        },
        [this](const watch_objects& request) {
          auto reply = self_->make_response_promise<object_events>();
          const auto until =
              request.max_wait > 0s ? self_->clock().now() + request.max_wait : never;
          watches_.push_back({request, until, reply});
          answer_watches();
          return reply;
        },
        [this](const write_statuses& request) {
          for (const auto& report : request.reports)
            unwritten_.insert_or_assign({report.what, report.key, report.is_on_ingress}, report);
          write_conditions();
          answer_watches();
          plan_retry();
        },
        [this](flush) {
          follow_company();
          write_conditions();
          answer_watches();
          return done{};
        },
        [this](wake_up) {
          timer_.fired(self_->clock().now());
          follow_company();
          write_conditions();
          reserve_->refill();
          answer_watches();
          plan_retry();
        },
    };
  }

private:
  struct watch {
    watch_objects request;
    time_point until;
    caf::typed_response_promise<object_events> reply;
  };

  void follow_company() {
    // Asked first, so that the last writes of a process that ends now are not missed.
    if (duty_->has_company())
      timer_.set(self_, self_->clock().now() + follow_pause);
    try {
      objects_.catch_up();
    } catch (const std::exception& thrown) {
      if (std::exchange(last_error_, thrown.what()) != thrown.what())
        spdlog::error("cannot follow the writes of the node's other process: {}", thrown.what());
    }
  }

  void write_conditions() {
    if (duty_->current() == duty::phase::leaving)
      unwritten_.clear();
    if (unwritten_.empty() || duty_->current() == duty::phase::standby)
      return;
    write_statuses all;
    for (const auto& [object, report] : unwritten_)
      all.reports.push_back(report);
    try {
      objects_.write(all);
      unwritten_.clear();
      last_error_.clear();
    } catch (const std::exception& thrown) {
      if (last_error_ != thrown.what())
        spdlog::error("cannot store conditions: {}", thrown.what());
      last_error_ = thrown.what();
    }
  }

  void plan_retry() {
    if (!unwritten_.empty() || reserve_->is_short())
      timer_.set(self_, self_->clock().now() + retry_pause);
  }

  void answer_watches() {
    const auto now = self_->clock().now();
    for (auto& [request, until, reply] : watches_) {
      try {
        auto found = objects_.events_after(request.what, request.after);
        if (!found.events.empty() || until <= now)
          reply.deliver(std::move(found));
        else
          timer_.set(self_, until);
      } catch (const error& expired) {
        reply.deliver(to_error(failure_of(expired)));
      }
    }
    std::erase_if(watches_, [](const watch& one) { return !one.reply.pending(); });
  }

  handle::pointer self_;
  object_store objects_;
  std::shared_ptr<disk_reserve> reserve_;
  std::shared_ptr<const duty> duty_;
  /// The newest report on each object, until it is stored.
  std::map<std::tuple<kind, object_key, bool>, status_report> unwritten_;
  std::string last_error_;
  std::vector<watch> watches_;
  wake_up_timer timer_;
};

} // namespace

store_actor spawn_store(caf::actor_system& system, store_settings settings) {
  return spawn_from_state<store_state, caf::detached>(system, std::move(settings));
}

} // namespace troupe::local
