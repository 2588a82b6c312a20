#include "actors/pool/pool.hpp"

#include "actors/pool/start_health.hpp"
#include "actors/pool/warm_pool.hpp"
#include "base/json.hpp"
#include "base/overloaded.hpp"
#include "messages/protocols/hosting.hpp"

namespace troupe::actors {

namespace {

/// The message of the environment's `StartFailed`, unless that is about another spec.
std::string stored_trouble(const environment& env, const stored_object& stored) {
  const auto object = json_or_null(stored.json);
  for (const auto& one : items_at(object, {"status", "conditions"}))
    if (text_at(one, {"reason"}) == "StartFailed" &&
        number_at(one, {"observedGeneration"}) == env.meta.generation &&
        text_at(object, {"metadata", "uid"}) == env.meta.uid)
      return text_at(one, {"message"});
  return {};
}

class pool_state {
public:
  using handle = pool_actor::extend_with<pool_listener>::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "pool";

  pool_state(handle::pointer self, const configure_pool& config, launcher_actor launcher,
             pool_owner owner, const std::optional<failure>& trouble, const store_actor& store)
      : self_{self}, launcher_{std::move(launcher)}, owner_{std::move(owner)}, reported_{trouble} {
    self_->set_down_handler([self](const caf::down_msg&) { self->quit(); });
    self_->monitor(owner_);
    if (trouble)
      health_.recall(trouble->message);
    configure(config);
    if (store)
      recall_from(store);
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"size", size_},
                              {"ready", machine_.ready()},
                              {"waiting", machine_.waiting()},
                              {"failing", reported_ ? 1 : 0},
                              {"trouble", reported_ ? reported_->message : ""}},
                             {}};
        },
        [this](const configure_pool& config) { configure(config); },
        [this](const claim_worker& claim) { perform(machine_.receive(claim, now())); },
        [this](const cancel_claim& cancel) { perform(machine_.receive(cancel, now())); },
        [this](const worker_ready& event) {
          health_.receive(event, now());
          // The owner hears of a recovery before it hears of the load.
          report_change();
          perform(machine_.receive(event, now()));
          review();
        },
        [this](const start_failed& event) {
          health_.receive(event);
          report_change();
          perform(machine_.receive(event, now()));
          review();
        },
        [this](const worker_crashed& event) {
          health_.receive(event, now());
          review();
        },
        [this](const worker_gone& event) {
          health_.receive(event);
          perform(machine_.receive(event, now()));
          review();
        },
        [this](wake_up) {
          timer_.fired(now());
          perform(machine_.advance(now()));
          review();
        },
    };
  }

private:
  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void configure(const configure_pool& config) {
    env_ = config.env;
    size_ = config.size;
    perform(machine_.set_size(size_to_keep(), now()));
  }

  /// A failing environment keeps trying one worker, or only a call could show that it works again.
  [[nodiscard]] std::size_t size_to_keep() const {
    return size_ == 0 && health_.trouble() && !env_->spec.owner ? 1 : size_;
  }

  void recall_from(const store_actor& store) {
    const auto conclude = [this](const std::string& message) {
      if (!message.empty())
        health_.recall(message);
      report();
      review();
    };
    self_->request(store, caf::infinite, get_object{kind::environment, env_->meta.key})
        .then([this,
               conclude](const stored_object& stored) { conclude(stored_trouble(*env_, stored)); },
              [conclude](const caf::error&) { conclude({}); });
  }

  void review() {
    health_.advance(now());
    report_change();
    if (machine_.size() != size_to_keep())
      perform(machine_.set_size(size_to_keep(), now()));
    timer_.set(self_, health_.next_deadline());
  }

  void report_change() {
    if (reported_ != health_.trouble())
      report();
  }

  void report() {
    reported_ = health_.trouble();
    self_->send(owner_, pool_health{pool_id_of(*env_), reported_});
  }

  void perform(warm_pool::effects effects) {
    const overloaded carry_out{
        [&](warm_pool::resize& to) {
          self_->send(launcher_, provision_pool{env_, to.size, to.waiting, handle{self_}});
        },
        [&](load_worker& order) {
          health_.taken(order.worker);
          self_->send(owner_, load_began{order.claim});
          self_->send(launcher_, std::move(order));
        },
        [&](load_failed& refusal) { self_->send(owner_, std::move(refusal)); },
        [&](wake_at& wake) { timer_.set(self_, wake.when); },
        [&](auto& command) { self_->send(launcher_, std::move(command)); },
    };
    for (auto& effect : effects)
      std::visit(carry_out, effect);
  }

  handle::pointer self_;
  launcher_actor launcher_;
  pool_owner owner_;
  std::shared_ptr<const environment> env_;
  std::size_t size_ = 0;
  std::optional<failure> reported_;
  start_health health_;
  warm_pool machine_;
  wake_up_timer timer_;
};

} // namespace

pool_actor spawn_pool(caf::actor_system& system, configure_pool config, launcher_actor launcher,
                      pool_owner owner, const std::optional<failure>& trouble, store_actor store) {
  return spawn_from_state<pool_state>(system, std::move(config), std::move(launcher),
                                      std::move(owner), trouble, std::move(store));
}

} // namespace troupe::actors
