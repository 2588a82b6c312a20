#include "actors/canary/canary.hpp"

#include "actors/canary/judgement.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

constexpr duration count_limit = 5s;
constexpr duration retry_pause = 1s;

class canary_state {
public:
  using handle = canary_actor::extend<caf::reacts_to<tick>>;
  static constexpr const char* name = "canary";

  canary_state(handle::pointer self, canary_context context)
      : self_{self}, context_{std::move(context)} {
    self_->send(context_.watcher, subscribe{handle{self_}});
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"running", rollouts_.size()}}, {}};
        },
        [this](const changes& batch) {
          for (const auto& [key, config] : batch.canaries)
            note(key, config);
          first_batch_.open();
        },
        [this](flush) { return first_batch_.pass(self_); },
        [this](tick) {
          alarm_.rang(now());
          for (const auto& [key, one] : rollouts_) {
            if (one->due <= now())
              look(one);
            alarm_.set(self_, one->due);
          }
        },
    };
  }

private:
  struct rollout {
    std::shared_ptr<const canary> config;
    time_point due = never;                    ///< `never` during a look.
    std::optional<counts_by_node> before = {}; ///< As of the last look.
    counts_by_node counts = {};
    std::set<std::string> unheard = {};
    std::string silent_node = {};

    [[nodiscard]] object_key trigger() const { return {config->meta.key.ns, config->spec.trigger}; }
  };
  using rollout_ptr = std::shared_ptr<rollout>;

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void note(const object_key& key, const std::shared_ptr<const canary>& config) {
    if (const auto known = rollouts_.find(key);
        config && known != rollouts_.end() && known->second->config->meta.uid == config->meta.uid &&
        known->second->config->meta.generation == config->meta.generation)
      return;
    rollouts_.erase(key);
    if (!config)
      return;
    if (const auto* blocker = config->blocker()) {
      auto report = troupe::report_on(kind::canary, *config);
      report.conditions.push_back(
          {"Ready", condition::truth::no, reason_for(*blocker), blocker->text()});
      self_->send(context_.store, write_statuses{{std::move(report)}});
    } else {
      look(rollouts_[key] = std::make_shared<rollout>(rollout{config}));
    }
  }

  /// Neither handler runs for a canary that has changed or gone meanwhile.
  template <class Reply, class Handle, class Request, class Then, class Otherwise>
  void ask(const rollout_ptr& one, const Handle& whom, Request request, Then then,
           Otherwise otherwise, duration patience = 1min) {
    const auto is_current = [this, one] {
      const auto known = rollouts_.find(one->config->meta.key);
      return known != rollouts_.end() && known->second == one;
    };
    self_->request(whom, patience, std::move(request))
        .then(
            [is_current, then = std::move(then)](const Reply& reply) {
              if (is_current())
                then(reply);
            },
            [is_current, otherwise = std::move(otherwise)](const caf::error& why) {
              if (is_current())
                otherwise(to_failure(why));
            });
  }

  [[nodiscard]] auto retrier(const rollout_ptr& one) {
    return [this, one](const failure& why) {
      if (why.code != errc::conflict && std::exchange(last_complaint_, why.message) != why.message)
        spdlog::warn("canary {} cannot go on yet: {}", one->config->meta.key.text(), why.message);
      alarm_.set(self_, one->due = now() + retry_pause);
    };
  }

  /// It begins with the stored status, since the watcher does not follow that.
  void look(const rollout_ptr& one) {
    one->due = never;
    const auto go_on = [this, one](const stored_object& stored) {
      if (std::get<canary>(parse_resource(kind::canary, stored.json, context_.where))
              .spec.has_ended)
        rollouts_.erase(stored.key);
      else
        ask<node_list>(
            one, context_.peers, list_nodes{},
            [this, one](const node_list& all) { count(one, all); }, retrier(one));
    };
    ask<stored_object>(one, context_.store, get_object{kind::canary, one->config->meta.key}, go_on,
                       retrier(one));
  }

  void count(const rollout_ptr& one, const node_list& all) {
    one->counts.clear();
    one->silent_node.clear();
    const auto target = "/admin/calls?namespace=" + one->trigger().ns +
                        "&trigger=" + one->trigger().name +
                        "&function=" + one->config->spec.new_function;
    for (const auto& node : all.nodes) {
      if (!node.identity.roles.has(role::router) || !(node.is_ready || node.is_linked))
        continue;
      const auto heard = [this, one, who = node.identity.name,
                          is_needed = node.is_ready](const admin_response& answer) {
        const auto body = json_or_null(answer.body);
        if (answer.status == 200)
          one->counts[who] = {text_at(body, {"tally"}), number_at(body, {"calls"}),
                              number_at(body, {"failures"})};
        else if (is_needed)
          one->silent_node = who;
        one->unheard.erase(who);
        if (one->unheard.empty())
          read_trigger(one);
      };
      one->unheard.insert(node.identity.name);
      ask<admin_response>(
          one, context_.peers, ask_node{node.identity.name, {0, "GET", target}}, heard,
          [heard](const failure&) { heard({}); }, count_limit);
    }
    if (one->unheard.empty())
      read_trigger(one);
  }

  void read_trigger(const rollout_ptr& one) {
    ask<stored_object>(
        one, context_.store, get_object{kind::http_trigger, one->trigger()},
        [this, one](const stored_object& stored) { decide(one, stored); },
        [this, one](const failure& why) {
          if (why.code == errc::not_found)
            conclude(one, {verdict::state::no_trigger,
                           "there is no trigger '" + one->trigger().name + "'"});
          else
            retrier(one)(why);
        });
  }

  /// The write names the version that it was decided on.
  void decide(const rollout_ptr& one, const stored_object& stored) {
    auto trigger = parse_json_cut_at(stored.json, max_json_depth).as_object();
    const auto result =
        judge(*one->config, trigger,
              {!one->before, growth_of(one->counts, one->before.value_or(counts_by_node{})),
               one->silent_node});
    if (!result.changes_trigger)
      return conclude(one, result);
    ask<stored_object>(
        one, context_.store,
        write_object{write_object::action::replace, kind::http_trigger, stored.key,
                     json::serialize(trigger)},
        [this, one, result](const stored_object&) { conclude(one, result); }, retrier(one));
  }

  void conclude(const rollout_ptr& one, const verdict& result) {
    const auto& config = *one->config;
    self_->send(context_.store, write_statuses{{report_on(config, result)}});
    if (result.changes_trigger || result.is_final())
      spdlog::info("canary {}: {}", config.meta.key.text(), result.message);
    if (result.is_final()) {
      rollouts_.erase(config.meta.key);
    } else if (result.is == verdict::state::no_trigger) {
      one->before.reset();
      alarm_.set(self_, one->due = now() + std::min(config.spec.interval, count_limit));
    } else {
      // While a router is silent, what the others have counted is still to be judged.
      if (one->silent_node.empty() || !one->before)
        one->before = one->counts;
      alarm_.set(self_, one->due = now() + config.spec.interval);
    }
  }

  handle::pointer self_;
  canary_context context_;
  std::map<object_key, rollout_ptr> rollouts_;
  std::string last_complaint_;
  first_batch_gate first_batch_;
  alarm_clock alarm_;
};

} // namespace

canary_actor spawn_canary(caf::actor_system& system, canary_context context) {
  return spawn_from_state<canary_state>(system, std::move(context));
}

} // namespace troupe::actors
