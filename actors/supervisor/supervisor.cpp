#include "actors/supervisor/supervisor.hpp"

#include "actors/last_children.hpp"
#include "actors/restart_policy.hpp"
#include "actors/supervisor/supervised.hpp"
#include "base/json.hpp"
#include "messages/protocols/hosting.hpp"

#include <caf/send.hpp>
#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

class supervisor_state {
public:
  using handle =
      supervised_actor::extend_with<term_listener>::extend<caf::reacts_to<wake_up>,
                                                           caf::reacts_to<last_children>>;
  static constexpr const char* name = "supervisor";

  supervisor_state(handle::pointer self, node_plan plan)
      : self_{self}, plan_{std::move(plan)}, node_{self->system(), plan_, handle{self}} {
    self_->set_down_handler([this](const caf::down_msg& down) { child_ended(down); });
    if (!plan_.spawn_membership)
      node_.terms = {{role::pool, 1}, {role::triggers, 1}};
    self_->system().registry().put(supervisor_name, handle{self_});
    // Children start on a message: if this constructor threw, no destructor would end them.
    self_->send(self_, wake_up{});
  }

  supervisor_state(const supervisor_state&) = delete;
  supervisor_state& operator=(const supervisor_state&) = delete;

  ~supervisor_state() {
    self_->system().registry().erase(supervisor_name);
    plan_.directory->store({});
    for (const auto& one : supervised_kinds())
      stop(one.name);
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          description result{{{"node", plan_.identity.name}}, {}};
          for (const auto& one : supervised_kinds())
            if (const std::string kind_name{one.name}; node_.running.contains(one.name))
              result.children.push_back({kind_name, kind_name, histories_[one.name].restarts,
                                         node_.running.at(one.name)});
          auto& earlier = result.state["earlierRestarts"].emplace_object();
          for (const auto& [kind_name, past] : histories_)
            earlier[kind_name] = past.of_children;
          return result;
        },
        [this](const term_changed& change) {
          set_term(change.which, change.term_number);
          start_missing();
        },
        [this](last_children& report) {
          if (const auto found = histories_.find(report.parent); found != histories_.end())
            found->second.lost_children = std::move(report.children);
        },
        [this](wake_up) {
          timer_.fired(now());
          node_.duty_phase = plan_.own_duty->current();
          for (const auto& one : supervised_kinds())
            if (!one.belongs_on(node_))
              stop(one.name);
          start_missing();
        },
    };
  }

private:
  /// What is counted across the lives of one kind of actor.
  struct history {
    std::size_t restarts = 0;
    bool was_interrupted = false; ///< By a failure, its own or another's, and not started since.
    std::vector<child_actor> lost_children;
    /// By "KIND NAME": the restarts before the present parent began to count.
    json::object of_children;

    void started() {
      json::object counts;
      if (was_interrupted) {
        ++restarts;
        for (const auto& child : lost_children) {
          const auto label = child.kind + ' ' + child.name;
          counts[label] =
              number_at(of_children, {label}) + static_cast<std::int64_t>(child.restarts) + 1;
        }
      }
      of_children = std::move(counts);
      lost_children.clear();
      was_interrupted = false;
    }
  };

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void set_term(role which, term term_number) {
    if (node_.term_of(which) == term_number)
      return;
    node_.terms[which] = term_number;
    for (const auto& one : supervised_kinds())
      if (one.follows_term_of == which)
        stop(one.name);
  }

  void start_missing() {
    // Two routers must never run at once, so successors wait until their predecessors are gone.
    if (stopping_ > 0)
      return;
    const auto is_running = [this](std::string_view kind_name) {
      return node_.running.contains(kind_name);
    };
    for (const auto& one : supervised_kinds()) {
      if (is_running(one.name) || !one.belongs_on(node_) ||
          !std::ranges::all_of(one.needs, is_running))
        continue;
      if (const auto due = restarts_[one.name].due(); now() < due) {
        timer_.set(self_, due);
        continue;
      }
      histories_[one.name].started();
      auto child = one.spawn(node_);
      self_->monitor(child);
      node_.running[one.name] = std::move(child);
    }
    const auto directory = node_.directory();
    if (directory.peers)
      self_->send(directory.peers, term_changed{role::triggers, node_.term_of(role::triggers)});
    plan_.directory->store(directory);
  }

  /// Also stops every actor that needs the named one.
  void stop(std::string_view kind_name) {
    for (const auto& one : supervised_kinds())
      if (std::ranges::count(one.needs, kind_name) > 0)
        stop(one.name);
    if (const auto child = node_.running.extract(kind_name)) {
      caf::anon_send_exit(child.mapped(), caf::exit_reason::user_shutdown);
      ++stopping_;
    }
  }

  void child_ended(const caf::down_msg& down) {
    const auto were_running = node_.running;
    const auto failed = std::ranges::find_if(
        node_.running, [&](const auto& one) { return one.second.address() == down.source; });
    if (failed == node_.running.end()) {
      --stopping_;
    } else {
      const auto kind_name = failed->first;
      spdlog::warn("restarting the {}: {}", kind_name, self_->system().render(down.reason));
      restarts_[kind_name].ended(down.reason, now());
      node_.running.erase(failed);
      stop(kind_name);
    }
    // Terms end with the actor that won them.
    if (plan_.spawn_membership && !node_.running.contains("membership"))
      for (const auto which : {role::pool, role::triggers})
        set_term(which, 0);
    for (const auto& [kind_name, child] : were_running)
      if (!node_.running.contains(kind_name))
        histories_[kind_name].was_interrupted = true;
    start_missing();
  }

  handle::pointer self_;
  node_plan plan_;
  spawn_context node_;
  std::map<std::string_view, restart_policy> restarts_;
  std::map<std::string_view, history> histories_;
  std::size_t stopping_ = 0;
  wake_up_timer timer_;
};

} // namespace

supervised_actor spawn_supervisor(caf::actor_system& system, node_plan plan) {
  return spawn_from_state<supervisor_state>(system, std::move(plan));
}

} // namespace troupe::actors
