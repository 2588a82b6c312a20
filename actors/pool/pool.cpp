#include "actors/pool/pool.hpp"

#include "actors/pool/stock.hpp"
#include "messages/overloaded.hpp"
#include "messages/protocols/hosting.hpp"

namespace troupe::actors {

namespace {

class pool_state {
public:
  using handle = pool_actor::extend_with<pool_listener>::extend<caf::reacts_to<tick>>;
  static constexpr const char* name = "pool";

  pool_state(handle::pointer self, const configure_pool& config, launcher_actor launcher,
             pool_owner owner, std::optional<failure> trouble)
      : self_{self}, launcher_{std::move(launcher)}, owner_{std::move(owner)},
        trouble_{std::move(trouble)} {
    self_->set_down_handler([self](const caf::down_msg&) { self->quit(); });
    self_->monitor(owner_);
    configure(config);
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"size", machine_.size()},
                              {"ready", machine_.ready()},
                              {"waiting", machine_.waiting()},
                              {"trouble", trouble_ ? trouble_->message : ""}},
                             {}};
        },
        [this](const configure_pool& config) { configure(config); },
        [this](const claim_worker& claim) { perform(machine_.receive(claim, now())); },
        [this](const cancel_claim& cancel) { perform(machine_.receive(cancel, now())); },
        [this](const worker_ready& event) {
          report(std::nullopt);
          perform(machine_.receive(event, now()));
        },
        [this](const start_failed& event) {
          report(event.why);
          perform(machine_.receive(event, now()));
        },
        [this](const worker_gone& event) { perform(machine_.receive(event, now())); },
        [this](tick) {
          alarm_.rang(now());
          perform(machine_.advance(now()));
        },
    };
  }

private:
  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void configure(const configure_pool& config) {
    env_ = config.env;
    perform(machine_.set_size(config.size, now()));
  }

  void report(const std::optional<failure>& trouble) {
    if (std::exchange(trouble_, trouble) != trouble)
      self_->send(owner_, pool_health{pool_id_of(*env_), trouble});
  }

  void perform(stock::effects effects) {
    const overloaded carry_out{
        [&](stock::resize& to) {
          self_->send(launcher_, provision_pool{env_, to.size, handle{self_}});
        },
        [&](load_failed& refusal) { self_->send(owner_, std::move(refusal)); },
        [&](wake_at& wake) { alarm_.set(self_, wake.when); },
        [&](auto& command) { self_->send(launcher_, std::move(command)); },
    };
    for (auto& effect : effects)
      std::visit(carry_out, effect);
  }

  handle::pointer self_;
  launcher_actor launcher_;
  pool_owner owner_;
  std::shared_ptr<const environment> env_;
  std::optional<failure> trouble_;
  stock machine_;
  alarm_clock alarm_;
};

} // namespace

pool_actor spawn_pool(caf::actor_system& system, configure_pool config, launcher_actor launcher,
                      pool_owner owner, std::optional<failure> trouble) {
  return spawn_from_state<pool_state>(system, std::move(config), std::move(launcher),
                                      std::move(owner), std::move(trouble));
}

} // namespace troupe::actors
