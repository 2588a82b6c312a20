#include "actors/watcher/watcher.hpp"

#include "actors/watcher/catalog.hpp"
#include "base/back_off.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

#include <deque>

namespace troupe::actors {

namespace {

/// A cluster sends each kind on a stream of its own, so a function's update can overtake the
/// package that was created for it. The update is held back this long at most.
constexpr duration straggler_wait = 1s;

/// Whoever awaits a version asks again every second, so an older request has been abandoned.
constexpr duration waiter_lifetime = 5s;

/// How often we ask for a kind whose CRD is missing, since it may be installed at any time.
constexpr duration missing_kind_pause = 10s;

class watcher_state {
public:
  using handle = watcher_actor::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "watcher";

  watcher_state(handle::pointer self, store_actor store, const watch_scope& scope)
      : self_{self}, store_{std::move(store)}, can_{scope.can},
        catalog_{scope.revision_key, scope.can, scope.is_own_runtime},
        deliveries_{scope.max_workers}, published_deliveries_{scope.deliveries} {
    self_->set_down_handler([this](const caf::down_msg& down) {
      std::erase_if(listeners_, [&](const auto& one) { return one.address() == down.source; });
    });
    for (const auto& info : all_kinds())
      for (const auto& ns : scope.namespaces)
        feeds_.push_back({info.id, ns});
    for (auto& one : feeds_)
      list(one);
  }

  watcher_state(const watcher_state&) = delete;
  watcher_state& operator=(const watcher_state&) = delete;

  ~watcher_state() {
    for (auto& one : waiting_)
      one.reply.deliver(caf::make_error(caf::sec::request_receiver_down));
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const subscribe& request) {
          self_->monitor(request.listener);
          listeners_.push_back(request.listener);
          if (synced_)
            self_->send(request.listener, catalog_.everything());
        },
        [this](read_catalog) -> caf::result<catalog_snapshot> {
          if (!synced_)
            return to_error({errc::unavailable, "the node is still reading its objects"});
          if (!snapshot_)
            snapshot_ = std::make_shared<const changes>(catalog_.everything());
          return catalog_snapshot{snapshot_};
        },
        [this](const await_version& wanted) {
          auto reply = self_->make_response_promise<done>();
          drop_old_waiters();
          waiting_.push_back({wanted, reply, now() + waiter_lifetime});
          publish();
          return reply;
        },
        [this](wake_up) {
          timer_.fired(now());
          retry();
          publish();
        },
    };
  }

private:
  /// One kind in one namespace, or in all.
  struct feed {
    kind what;
    std::string ns;
    std::optional<store_version> position = {}; ///< None while it is being listed.
    time_point retry_at = never;
    back_off pauses = {};
    std::string trouble = {};
    bool is_missing = false;
  };

  struct waiter {
    await_version wanted;
    caf::typed_response_promise<done> reply;
    time_point until;
  };

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void list(feed& one, std::string continue_token = {}) {
    one.position.reset();
    one.is_missing = false;
    if (continue_token.empty())
      catalog_.begin_listing(one.what, one.ns);
    self_->request(store_, caf::infinite, list_objects{one.what, one.ns, std::move(continue_token)})
        .then(
            [this, &one](const object_page& page) {
              for (const auto& object : page.objects)
                catalog_.put(one.what, object);
              if (!page.continue_token.empty())
                return list(one, page.continue_token);
              catalog_.end_listing(one.what, one.ns);
              reached(one, page.version);
            },
            [this, &one](const caf::error& why) { lost_track(one, to_failure(why)); });
  }

  void watch(feed& one) {
    // After trouble, an empty batch is welcome too: it says that the trouble is over.
    const duration max_wait = one.trouble.empty() ? 0ms : 100ms;
    self_->request(store_, caf::infinite, watch_objects{one.what, *one.position, max_wait, one.ns})
        .then(
            [this, &one](const object_events& batch) {
              for (const auto& [happened, object] : batch.events) {
                if (happened == object_event::type::deleted)
                  catalog_.erase(one.what, object.key);
                else
                  catalog_.put(one.what, object);
              }
              one.pauses.reset();
              reached(one, batch.version);
            },
            [this, &one](const caf::error& why) { lost_track(one, to_failure(why)); });
  }

  void reached(feed& one, store_version version) {
    if (!std::exchange(one.trouble, {}).empty())
      spdlog::info("following {} again", info_of(one.what).plural);
    one.position = version;
    watch(one);
    publish();
  }

  void lost_track(feed& one, const failure& why) {
    if (why.code == errc::not_found && info_of(one.what).role == kind_role::history) {
      catalog_.begin_listing(one.what, one.ns);
      catalog_.end_listing(one.what, one.ns);
      one = {.what = one.what,
             .ns = one.ns,
             .retry_at = now() + missing_kind_pause,
             .is_missing = true};
      timer_.set(self_, one.retry_at);
      return publish();
    }
    if (why.code == errc::history_expired)
      one.position.reset();
    else if (std::exchange(one.trouble, why.message).empty() &&
             can_.span_nodes) // A local store fails only while it restarts.

      spdlog::warn("cannot follow {}: {}", info_of(one.what).plural, why.message);
    one.retry_at = now() + one.pauses.next();
    timer_.set(self_, one.retry_at);
  }

  void retry() {
    for (auto& one : feeds_) {
      if (one.retry_at > now()) {
        timer_.set(self_, one.retry_at);
        continue;
      }
      one.retry_at = never;
      one.position ? watch(one) : list(one);
    }
  }

  void publish() {
    if (!synced_ && !std::all_of(feeds_.begin(), feeds_.end(),
                                 [](const feed& one) { return one.position || one.is_missing; }))
      return;
    if (!can_.order_across_kinds && catalog_.has_update_ahead_of_its_parts()) {
      held_until_ = std::min(held_until_, now() + straggler_wait);
      if (now() < held_until_)
        return timer_.set(self_, held_until_);
    }
    held_until_ = never;
    auto batch = catalog_.take_changes();
    if (!batch.empty())
      snapshot_.reset();
    batch.complete = !std::exchange(synced_, true);
    if (deliveries_.apply(batch).has_changed)
      published_deliveries_->store(deliveries_);
    if (batch.complete || !batch.empty())
      for (const auto& listener : listeners_)
        self_->send(listener, batch);
    answer_waiting();
  }

  void answer_waiting() {
    for (auto& [wanted, reply, until] : waiting_) {
      const auto* source = feed_of(wanted);
      if (source == nullptr && !wanted.key.ns.empty())
        reply.deliver(
            to_error({errc::not_found, "Troupe does not serve the namespace " + wanted.key.ns +
                                           "; see the chart's namespaces, or --namespaces"}));
      else if ((wanted.version == 0 || source == nullptr
                    ? !catalog_.contains(wanted.what, wanted.key)
                    : source->position >= wanted.version) &&
               !(wanted.and_releases && catalog_.is_releasing(wanted.what, wanted.key)))
        reply.deliver(done{});
    }
    std::erase_if(waiting_, [](const waiter& one) { return !one.reply.pending(); });
  }

  void drop_old_waiters() {
    for (; !waiting_.empty() && waiting_.front().until <= now(); waiting_.pop_front())
      waiting_.front().reply.deliver(caf::make_error(caf::sec::request_timeout));
  }

  [[nodiscard]] const feed* feed_of(const await_version& wanted) const {
    for (const auto& one : feeds_)
      if (one.what == wanted.what && (one.ns.empty() || one.ns == wanted.key.ns))
        return &one;
    return nullptr;
  }

  [[nodiscard]] description describe_self() const {
    boost::json::object counts;
    for (const auto& info : all_kinds())
      counts[info.plural] = catalog_.count(info.id);
    std::string trouble;
    for (const auto& one : feeds_)
      trouble = one.trouble.empty() ? trouble : one.trouble;
    return {{{"synced", synced_},
             {"listeners", listeners_.size()},
             {"objects", std::move(counts)},
             {"lastError", trouble}},
            {}};
  }

  handle::pointer self_;
  store_actor store_;
  capabilities can_;
  catalog catalog_;
  delivery_catalog deliveries_;
  std::shared_ptr<dispatch::published<delivery_catalog>> published_deliveries_;
  std::shared_ptr<const changes> snapshot_; ///< Until the next change, for a console that polls.
  std::vector<feed> feeds_; ///< Never resized: pending requests refer to its elements.
  bool synced_ = false;
  time_point held_until_ = never;
  std::vector<change_listener> listeners_;
  std::deque<waiter> waiting_;
  wake_up_timer timer_;
};

} // namespace

watcher_actor spawn_watcher(caf::actor_system& system, store_actor store, watch_scope scope) {
  return spawn_from_state<watcher_state>(system, std::move(store), std::move(scope));
}

} // namespace troupe::actors
