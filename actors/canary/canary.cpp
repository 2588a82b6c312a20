#include "actors/canary/canary.hpp"

#include "actors/canary/analysis.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

constexpr duration count_limit = 5s;
constexpr duration retry_pause = 1s;

class canary_state {
public:
  using handle = canary_actor::extend<caf::reacts_to<wake_up>>;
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
          for (const auto& [key, config] : batch.of<canary>(kind::canary))
            note({kind::canary, key}, config);
          for (const auto& [key, history] : batch.releases)
            note_release(key, history.get());
          first_batch_.open();
        },
        [this](flush) { return first_batch_.pass(self_); },
        [this](wake_up) {
          timer_.fired(now());
          for (const auto& [key, one] : rollouts_) {
            if (one->due <= now())
              evaluate(one);
            timer_.set(self_, one->due);
          }
        },
    };
  }

private:
  /// A CanaryConfig, or a function whose newest version is a canary.
  using rollout_id = std::pair<kind, object_key>;

  struct rollout {
    rollout_id id;
    std::shared_ptr<const canary> config;
    version_ptr version = {};                  ///< Set if there is no CanaryConfig.
    time_point due = never;                    ///< `never` during an evaluation.
    std::optional<counts_by_node> before = {}; ///< As of the last evaluation.
    counts_by_node counts = {};
    kind subject_kind = kind::http_trigger;
    json::object subject = {}; ///< What holds the weights: a trigger, an alias or the version.
    std::set<std::string> unheard = {};
    std::string silent_node = {};

    [[nodiscard]] object_key trigger() const { return {config->meta.key.ns, config->spec.trigger}; }
  };
  using rollout_ptr = std::shared_ptr<rollout>;

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void note_release(const object_key& function, const release* history) {
    if (history == nullptr || history->phase != release_phase::canary)
      return note({kind::function, function}, nullptr);
    const auto& version = history->candidate->version;
    note({kind::function, function}, std::make_shared<const canary>(canary_of(*version)), version);
  }

  void note(const rollout_id& id, const std::shared_ptr<const canary>& config,
            const version_ptr& version = {}) {
    if (const auto known = rollouts_.find(id);
        config && known != rollouts_.end() && known->second->config->meta.uid == config->meta.uid &&
        known->second->config->meta.generation == config->meta.generation)
      return;
    rollouts_.erase(id);
    if (!config)
      return;
    if (const auto* blocker = config->blocker()) {
      auto report = troupe::report_on(kind::canary, *config);
      report.conditions.push_back(
          {"Ready", condition::truth::no, reason_for(*blocker), blocker->text()});
      self_->send(context_.store, write_statuses{{std::move(report)}});
    } else {
      evaluate(rollouts_[id] = std::make_shared<rollout>(rollout{id, config, version}));
    }
  }

  /// Neither handler runs for a canary that has changed or gone meanwhile.
  template <class Reply, class Handle, class Request, class Then, class Otherwise>
  void ask(const rollout_ptr& one, const Handle& whom, Request request, Then then,
           Otherwise otherwise, duration max_wait = 1min) {
    const auto is_current = [this, one] {
      const auto known = rollouts_.find(one->id);
      return known != rollouts_.end() && known->second == one;
    };
    self_->request(whom, max_wait, std::move(request))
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
      if (why.code != errc::conflict && std::exchange(last_error_text_, why.message) != why.message)
        spdlog::warn("canary {} cannot go on yet: {}", one->config->meta.key.text(), why.message);
      timer_.set(self_, one->due = now() + retry_pause);
    };
  }

  /// Evaluates a canary, beginning with its stored status, which the watcher does not follow.
  void evaluate(const rollout_ptr& one) {
    one->due = never;
    if (one->version)
      return read_subject(one, {place_of(*one->version)});
    const auto go_on = [this, one](const stored_object& stored) {
      if (parse_as<canary>(kind::canary, stored.json, context_.can).spec.has_ended)
        rollouts_.erase(one->id);
      else
        read_subject(one, {{kind::http_trigger, one->trigger()}});
    };
    ask<stored_object>(one, context_.store, get_object{kind::canary, one->config->meta.key}, go_on,
                       retrier(one));
  }

  /// Reads the first of `places` that exists, and follows a trigger to its alias.
  void read_subject(const rollout_ptr& one, const std::vector<rollout_id>& places) {
    const auto found = [this, one, what = places.front().first](const stored_object& stored) {
      one->subject_kind = what;
      one->subject = parse_json_cut_at(stored.json, max_json_depth + 2).as_object();
      const auto& reference = value_at(one->subject, {"spec", "functionref"});
      if (const auto alias = text_at(reference, {"alias"}); !alias.empty())
        return read_subject(
            one, {{kind::alias, {stored.key.ns, text_at(reference, {"name"}) + '.' + alias}},
                  {kind::alias, {stored.key.ns, alias}}});
      ask<node_list>(
          one, context_.peers, list_nodes{}, [this, one](const node_list& all) { count(one, all); },
          retrier(one));
    };
    ask<stored_object>(
        one, context_.store, get_object{places.front().first, places.front().second}, found,
        [this, one, places](const failure& why) {
          if (why.code != errc::not_found)
            retrier(one)(why);
          else if (places.size() > 1)
            read_subject(one, {places.back()});
          else
            conclude(one, {verdict::state::no_trigger,
                           (places.front().first == kind::alias ? "there is no alias '"
                                                                : "there is no trigger '") +
                               places.front().second.name + "'"});
        });
  }

  void count(const rollout_ptr& one, const node_list& all) {
    one->counts.clear();
    one->silent_node.clear();
    const auto& name_of_new = one->config->spec.new_function;
    const auto query = one->subject_kind == kind::http_trigger
                           ? count_calls{one->trigger(), name_of_new}
                           : count_calls{{one->trigger().ns, ""},
                                         qualified(function_of_version(name_of_new), name_of_new)};
    for (const auto& node : all.nodes) {
      if (!node.identity.roles.has(role::router) || !(node.is_ready || node.is_linked))
        continue;
      const auto heard = [this, one, who = node.identity.name,
                          is_needed = node.is_ready](const query_answered& answer) {
        if (const auto* counts = caf::get_if<call_counts>(&answer.reply))
          one->counts[who] = *counts;
        else if (is_needed)
          one->silent_node = who;
        one->unheard.erase(who);
        if (one->unheard.empty())
          decide(one);
      };
      one->unheard.insert(node.identity.name);
      ask<query_answered>(
          one, context_.peers, ask_node{node.identity.name, query}, heard,
          [heard](const failure&) { heard({}); }, count_limit);
    }
    if (one->unheard.empty())
      decide(one);
  }

  /// The write names the version that it was decided on.
  void decide(const rollout_ptr& one) {
    auto& subject = one->subject;
    const auto& judge_it = one->version                       ? judge_version
                           : one->subject_kind == kind::alias ? judge_alias
                                                              : judge;
    const auto result =
        judge_it(*one->config, subject,
                 {!one->before, growth_of(one->counts, one->before.value_or(counts_by_node{})),
                  one->silent_node});
    if (!result.has_changes)
      return conclude(one, result);
    ask<stored_object>(
        one, context_.store,
        write_object{write_object::action::replace,
                     one->subject_kind,
                     {one->trigger().ns, text_at(subject, {"metadata", "name"})},
                     json::serialize(subject)},
        [this, one, result](const stored_object&) { conclude(one, result); }, retrier(one));
  }

  void conclude(const rollout_ptr& one, const verdict& result) {
    const auto& config = *one->config;
    if (!one->version)
      self_->send(context_.store, write_statuses{{report_on(config, result)}});
    if (result.has_changes || result.is_final())
      spdlog::info("canary {}: {}", config.meta.key.text(), result.message);
    if (result.is_final()) {
      rollouts_.erase(one->id);
    } else if (result.is == verdict::state::no_trigger) {
      one->before.reset();
      timer_.set(self_, one->due = now() + std::min(config.spec.interval, count_limit));
    } else {
      // While a router is silent the baseline stays, so the others' counts are judged later.
      if (one->silent_node.empty() || !one->before)
        one->before = one->counts;
      timer_.set(self_, one->due = now() + config.spec.interval);
    }
  }

  handle::pointer self_;
  canary_context context_;
  std::map<rollout_id, rollout_ptr> rollouts_;
  std::string last_error_text_;
  first_batch_gate first_batch_;
  wake_up_timer timer_;
};

} // namespace

canary_actor spawn_canary(caf::actor_system& system, canary_context context) {
  return spawn_from_state<canary_state>(system, std::move(context));
}

} // namespace troupe::actors
