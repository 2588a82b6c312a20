#include "actors/builder/builder.hpp"

#include "actors/builder/build_reason.hpp"
#include "actors/builder/package_writes.hpp"
#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

namespace troupe::actors {

namespace {

constexpr std::size_t max_open_writes = 4;
constexpr duration retry_pause = 1s;

store_version version_of(const package& code) {
  return parse_integer<store_version>(code.meta.resource_version).value_or(0);
}

class builder_state {
public:
  using handle = builder_actor::extend<caf::reacts_to<wake_up>>;
  static constexpr const char* name = "builder";

  builder_state(handle::pointer self, builder_context context)
      : self_{self}, context_{std::move(context)} {
    self_->send(context_.launcher, keep_builds{});
    self_->send(context_.watcher, subscribe{handle{self_}});
  }

  builder_state(const builder_state&) = delete;
  builder_state& operator=(const builder_state&) = delete;

  /// Our successor starts the builds again, and may be in another process.
  ~builder_state() { caf::anon_send(context_.launcher, keep_builds{}); }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const changes& batch) { apply(batch); },
        [this](flush) {
          auto reply = flushes_.hold(self_);
          work();
          return reply;
        },
        [this](wake_up) {
          timer_.fired(now());
          due_.merge(failed_);
          failed_.clear();
          work();
        },
    };
  }

private:
  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void apply(const changes& batch) {
    for (const auto& [key, env] : batch.of<environment>(kind::environment)) {
      if (env)
        environments_[key] = env;
      else
        environments_.erase(key);
      for (const auto& [package_key, code] : packages_)
        if (package_key.ns == key.ns && code->spec.build->environment == key.name)
          due_.insert(package_key);
    }
    for (const auto& [key, code] : batch.of<package>(kind::package))
      note(key, code);
    has_first_batch_ = true;
    work();
  }

  /// Ignores older versions, since our own writes tell us of a version before the watcher does.
  void note(const object_key& key, const std::shared_ptr<const package>& code) {
    if (const auto known = packages_.find(key); known != packages_.end()) {
      if (code && version_of(*code) < version_of(*known->second))
        return;
      if (!code || !code->spec.build || code->meta.uid != known->second->meta.uid) {
        self_->send(context_.launcher, forget_log{known->second->meta.uid});
        self_->send(context_.launcher, forget_build_cache{known->second->meta.uid});
      }
      packages_.erase(known);
    } else if (!code || !code->spec.build) {
      return;
    }
    if (code && code->spec.build)
      packages_[key] = code;
    due_.insert(key);
  }

  void work() {
    for (auto next = due_.begin(); next != due_.end() && writing_.size() < max_open_writes;) {
      if (writing_.contains(*next)) {
        ++next;
        continue;
      }
      advance(object_key{due_.extract(next).value()});
      next = due_.begin();
    }
    // Flushes do not wait for a backlog, which would delay every write in the installation.
    if (has_first_batch_ && (writing_.empty() || due_.size() > max_open_writes))
      flushes_.answer();
  }

  [[nodiscard]] std::shared_ptr<const environment> environment_of(const package& code) const {
    const auto found = environments_.find({code.meta.key.ns, code.spec.build->environment});
    return found == environments_.end() ? nullptr : found->second;
  }

  void advance(const object_key& key) {
    const auto known = packages_.find(key);
    if (known == packages_.end()) {
      leave_queue(key);
      return leave_place(key);
    }
    const auto code = known->second;
    const auto run = runs_.find(key);
    const auto is_next = queue_.empty() || queue_.front() == key;
    const auto step =
        next_step(*code, environment_of(*code).get(), run == runs_.end() ? nullptr : &run->second,
                  is_next && runs_.size() < context_.limits.at_once, context_.counts_cut_offs);
    const overloaded carry_out{
        [&](const build_step::rest&) { leave_queue(key); },
        [&](const build_step::await_place&) {
          if (std::find(queue_.begin(), queue_.end(), key) == queue_.end())
            queue_.push_back(key);
          self_->send(context_.launcher, forget_log{code->meta.uid});
        },
        [&](const build_step::take_place& order) {
          runs_[key] = {random_hex(5), code->meta.uid, code->spec.build->content, order.attempt,
                        order.replaces};
          self_->send(context_.launcher, forget_log{code->meta.uid});
          due_.insert(key);
          leave_queue(key);
        },
        [&](const build_step::leave_place&) {
          leave_place(key);
          due_.insert(key);
        },
        [&](const build_step::start& order) { start(code, run->second, order); },
        [&](const auto& change) { write(code, change); },
    };
    std::visit(carry_out, step);
  }

  void leave_queue(const object_key& key) {
    if (std::erase(queue_, key) > 0 && !queue_.empty())
      due_.insert(queue_.front());
  }

  void leave_place(const object_key& key) {
    if (runs_.erase(key) == 0)
      return;
    keep_builds rest;
    for (const auto& [other, run] : runs_)
      rest.ids.insert(run.id);
    self_->send(context_.launcher, std::move(rest));
    if (!queue_.empty())
      due_.insert(queue_.front());
  }

  void start(const std::shared_ptr<const package>& code, build_run& run,
             const build_step::start& order) {
    run.is_started = true;
    const auto finish = [this, key = code->meta.key, id = run.id](build_result result) {
      const auto found = runs_.find(key);
      if (found == runs_.end() || found->second.id != id)
        return;
      result.reason = full_reason(result);
      spdlog::info("the build of package {} {}", key.text(),
                   result.archive.empty() ? "failed: " + result.reason : "succeeded");
      found->second.result = std::move(result);
      due_.insert(key);
      work();
    };
    self_
        ->request(context_.launcher, caf::infinite,
                  run_build{run.id, code, environment_of(*code), order.command,
                            code->spec.build->timeout.value_or(context_.limits.timeout)})
        .then([finish](build_result& result) { finish(std::move(result)); },
              [finish](const caf::error& why) {
                // The builder restarts with the launcher, and then finds the build cut off.
                if (why != caf::sec::request_receiver_down)
                  finish({"", to_failure(why).message, ""});
              });
  }

  /// The watcher keeps no JSON, so a write begins with a read.
  template <class Step>
  void write(const std::shared_ptr<const package>& code, const Step& step) {
    const auto& key = code->meta.key;
    const auto on_error = [this, key](const caf::error& why) {
      write_failed(key, to_failure(why));
    };
    writing_.insert(key);
    self_->request(context_.store, caf::infinite, get_object{kind::package, key})
        .then(
            [this, code, step, on_error](const stored_object& stored) {
              if (stored.version != version_of(*code))
                return write_ended(stored);
              try {
                self_->request(context_.store, caf::infinite, write_for(step, *code, stored))
                    .then([this](const stored_object& written) { write_ended(written); }, on_error);
              } catch (const error& unreadable) {
                write_failed(stored.key, failure_of(unreadable));
              }
            },
            on_error);
  }

  void write_ended(const stored_object& stored) {
    writing_.erase(stored.key);
    // The package is unknown if the watcher has reported its deletion meanwhile.
    if (const auto known = packages_.find(stored.key); known != packages_.end()) {
      if (stored.version == version_of(*known->second) && !due_.contains(stored.key))
        retry_later(stored.key); // The write changed nothing, so retrying at once would spin.
      else
        note(stored.key, std::make_shared<const package>(
                             parse_as<package>(kind::package, stored.json, context_.can)));
    }
    work();
  }

  void write_failed(const object_key& key, const failure& why) {
    writing_.erase(key);
    if (why.code == errc::conflict) {
      due_.insert(key);
    } else {
      if (why.code != errc::not_found &&
          std::exchange(last_error_text_, why.message) != why.message)
        spdlog::warn("cannot write the package {}: {}", key.text(), why.message);
      retry_later(key);
    }
    work();
  }

  void retry_later(const object_key& key) {
    failed_.insert(key);
    timer_.set(self_, now() + retry_pause);
  }

  [[nodiscard]] description describe_self() const {
    json::array running;
    for (const auto& [key, run] : runs_)
      running.emplace_back(key.text());
    return {{{"running", std::move(running)}, {"waiting", queue_.size()}}, {}};
  }

  handle::pointer self_;
  builder_context context_;
  std::map<object_key, std::shared_ptr<const environment>> environments_;
  std::map<object_key, std::shared_ptr<const package>> packages_; ///< Only with a source.
  std::map<object_key, build_run> runs_;
  std::deque<object_key> queue_;

  std::set<object_key> due_; ///< Packages whose next step is to be decided.
  std::set<object_key> writing_;
  std::set<object_key> failed_;
  std::string last_error_text_;
  held_flushes flushes_;
  bool has_first_batch_ = false;
  wake_up_timer timer_;
};

} // namespace

builder_actor spawn_builder(caf::actor_system& system, builder_context context) {
  return spawn_from_state<builder_state>(system, std::move(context));
}

} // namespace troupe::actors
