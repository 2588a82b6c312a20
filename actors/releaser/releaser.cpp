#include "actors/releaser/releaser.hpp"

#include "actors/releaser/release_writes.hpp"
#include "messages/protocols/background.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

#include <deque>

namespace troupe::actors {

namespace {

using action = write_object::action;

/// Functions that are worked on at once. After an upgrade, every function needs a first version.
constexpr std::size_t max_jobs = 8;
constexpr duration retry_pause = 1s;

constexpr duration standby_pause = 20ms;

/// How often the ledger is asked whether the last run of an expired version has ended.
constexpr duration runs_interval = 1min;

json::object object_of(const stored_object& stored) {
  return parse_json_cut_at(stored.json, max_json_depth + 2).as_object();
}

object_key key_of(const json::object& object) {
  return {text_at(object, {"metadata", "namespace"}), text_at(object, {"metadata", "name"})};
}

class releaser_state {
public:
  using handle = releaser_actor::extend<caf::reacts_to<continuation>, caf::reacts_to<wake_up>>;
  static constexpr const char* name = "releaser";

  releaser_state(handle::pointer self, store_actor store, const watcher_actor& watcher,
                 ledger_service ledger, std::shared_ptr<const duty> own_duty)
      : self_{self}, store_{std::move(store)}, ledger_{std::move(ledger)},
        duty_{std::move(own_duty)} {
    self_->send(watcher, subscribe{handle{self_}});
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"waiting", due_.size()}, {"lastError", last_error_text_}}, {}};
        },
        [this](const changes& batch) {
          for (const auto& [key, history] : batch.releases) {
            if (history)
              releases_[key] = history;
            else
              releases_.erase(key);
            enqueue(key, !batch.complete);
            if (history && !history->held_for_runs.empty())
              look_for_runs_at_ = {};
          }
          first_batch_.open();
          look_for_runs();
          start_jobs();
        },
        [this](flush) { return first_batch_.pass(self_); },
        [this](const load_observed& load) {
          loads_[load.function->key()].insert_or_assign(load.function->version->meta.uid, load);
          enqueue(load.function->key(), true);
          start_jobs();
        },
        [](continuation& work) { work.run(); },
        [this](wake_up) {
          timer_.fired(self_->clock().now());
          look_for_runs();
          for (const auto& key : std::exchange(failed_, {}))
            enqueue(key, false);
          start_jobs();
        },
    };
  }

private:
  /// One step for one function, and the view that it was decided on.
  struct job {
    object_key key;
    std::shared_ptr<const release> history;
  };
  using object_handler = std::function<void(json::object)>;

  /// What a user waits for goes ahead of the backlog that a start finds.
  void enqueue(const object_key& key, bool is_urgent) {
    if (queued_.insert(key).second || is_urgent)
      is_urgent ? due_.push_front(key) : due_.push_back(key);
  }

  /// Apart from the jobs, so that a ledger that is down holds up no release.
  void look_for_runs() {
    if (const auto now = self_->clock().now(); now >= look_for_runs_at_) {
      look_for_runs_at_ = never;
      for (const auto& [key, history] : releases_) {
        for (const auto& version : history->held_for_runs) {
          look_for_runs_at_ = now + runs_interval;
          look_for_runs_of(key, version);
        }
      }
    }
    timer_.set(self_, look_for_runs_at_);
  }

  void look_for_runs_of(const object_key& function, const version_ptr& version) {
    const auto then = [this, function, uid = version->meta.uid,
                       on_actor = executor_of(handle{self_})](const outcome<bool>& has_runs) {
      if (has_runs == outcome<bool>{false})
        on_actor([this, function, uid] {
          without_runs_.insert(uid);
          enqueue(function, false);
          start_jobs();
        });
    };
    if (ledger_.has_runs)
      ledger_.has_runs(version, then);
    else
      then(false);
  }

  void start_jobs() {
    if (duty_->current() == duty::phase::standby)
      return timer_.set(self_, self_->clock().now() + standby_pause);
    while (duty_->current() == duty::phase::active && running_.size() < max_jobs && !due_.empty()) {
      const auto key = std::move(due_.front());
      due_.pop_front();
      if (running_.contains(key) || queued_.erase(key) == 0)
        continue;
      if (!releases_.contains(key) || !start({key, releases_.at(key)}))
        loads_.erase(key);
      else
        running_.insert(key);
    }
  }

  /// The write comes back from the watcher as a change, which brings the next step.
  void finish(const job& work, const std::optional<failure>& why = {}) {
    running_.erase(work.key);
    if (queued_.contains(work.key))
      due_.push_front(work.key);
    if (why) {
      const auto was_stale = why->code == errc::conflict || why->code == errc::not_found ||
                             why->code == errc::already_exists;
      if (!was_stale && std::exchange(last_error_text_, why->message) != why->message)
        spdlog::warn("cannot update the versions of function {}: {}", work.key.text(),
                     why->message);
      if (failed_.empty())
        timer_.set(self_, self_->clock().now() + retry_pause);
      failed_.insert(work.key);
    }
    start_jobs();
  }

  /// Returns whether there is anything to do.
  bool start(const job& work) {
    const auto& history = *work.history;
    if (!history.to_remove.empty()) {
      remove(work, 0);
      return true;
    }
    for (const auto& version : history.versions)
      if (start_on(work, version))
        return true;
    if (history.to_store) {
      store_version(work);
      return true;
    }
    const auto stale =
        std::ranges::find_if_not(history.aliases, &resolved_alias::is_status_current);
    if (stale != history.aliases.end())
      edit(work, action::replace_status, {kind::alias, stale->source->meta.key},
           [work, stale](json::object& stored) { report_on(*stale, *work.history, stored); });
    return stale != history.aliases.end();
  }

  bool start_on(const job& work, const version_ptr& version) {
    const auto& record = version->spec.record;
    if (version->spec.function_uid.empty()) {
      edit(work, action::replace, place_of(*version), [work](json::object& stored) {
        object_at(stored, {"metadata", "labels"})[function_uid_label] =
            work.history->declared->meta.uid;
      });
      return true;
    }
    if (without_runs_.erase(version->meta.uid) > 0 && !record.has_no_runs) {
      edit(work, action::replace, place_of(*version), [](json::object& stored) {
        auto marked = release_record::in(stored);
        marked.has_no_runs = true;
        marked.store_in(stored);
      });
      return true;
    }
    if (record.is_wanted_back) {
      roll_back_to(work, version);
      return true;
    }
    const auto load = last_load_of(work, version);
    if (!load || after_load(record, *load) == record) {
      if (const auto known = loads_.find(work.key); known != loads_.end())
        known->second.erase(version->meta.uid);
      return false;
    }
    if (load->is_trial)
      spdlog::info("version {} {}", version->meta.key.text(),
                   load->trouble ? "failed to load: " + load->trouble->message : "has loaded");
    edit(work, action::replace, place_of(*version), [load = *load](json::object& stored) {
      after_load(release_record::in(stored), load).store_in(stored);
    });
    return true;
  }

  [[nodiscard]] std::optional<load_observed> last_load_of(const job& work,
                                                          const version_ptr& version) const {
    // The node serves static files itself, so no worker has to load them.
    if (const auto& next = work.history->candidate;
        next && next->version == version && next->source->spec.is_static())
      return load_observed{next, std::nullopt, true};
    const auto known = loads_.find(work.key);
    if (known == loads_.end() || !known->second.contains(version->meta.uid))
      return std::nullopt;
    return known->second.at(version->meta.uid);
  }

  void remove(const job& work, std::size_t index) {
    if (index == work.history->to_remove.size())
      return finish(work);
    const auto& [what, meta] = work.history->to_remove[index];
    const json::object conditions{{"metadata", {{"uid", meta.uid}}}};
    const auto next = [this, work, index] { remove(work, index + 1); };
    ask(work, write_object{action::remove, what, meta.key, json::serialize(conditions)},
        [next](const json::object&) { next(); }, {errc::not_found, next});
  }

  void store_version(const job& work) {
    const auto create = [this, work](const json::object& function, const json::object& code) {
      const auto version = new_version(*work.history, function, code);
      if (!version)
        return finish(work, failure{errc::conflict, ""});
      const auto done = [this, work](const json::object&) { finish(work); };
      ask(work, creation_of(kind::version, *version), done,
          {errc::not_found, [this, work, version, done] {
             ask(work, creation_of(kind::package, carrier_of(*version)), done);
           }});
    };
    ask(work, get_object{kind::function, work.key}, [this, work, create](json::object function) {
      if (!work.history->code)
        return create(function, {});
      ask(work, get_object{kind::package, work.history->code->meta.key},
          std::bind_front(create, std::move(function)));
    });
  }

  void roll_back_to(const job& work, const version_ptr& version) {
    const auto clear_request = [this, work, version](const json::object&) {
      edit(work, action::replace, place_of(*version), [](json::object& stored) {
        auto record = release_record::in(stored);
        record.is_wanted_back = false;
        record.store_in(stored);
      });
    };
    const auto write = [this, work, clear_request](const json::object& target,
                                                   json::object function) {
      const auto writes = roll_back(*work.history, std::move(function), target);
      const auto switch_over = [this, work, clear_request,
                                text = json::serialize(writes.function)] {
        ask(work, write_object{action::replace, kind::function, work.key, text}, clear_request);
      };
      if (!writes.code)
        return switch_over();
      ask(work, creation_of(kind::package, *writes.code),
          [switch_over](const json::object&) { switch_over(); },
          {errc::already_exists, switch_over});
    };
    const auto [what, key] = place_of(*version);
    ask(work, get_object{what, key}, [this, work, write](json::object stored) {
      auto target = as_version(std::move(stored));
      if (!release_record::in(target).is_wanted_back) // Our view is behind our own write.
        return finish(work);
      spdlog::info("rolling back to version {}", key_of(target).text());
      ask(work, get_object{kind::function, work.key}, std::bind_front(write, std::move(target)));
    });
  }

  /// Changes an object as it is stored now, and ends the job.
  void edit(const job& work, action does, const std::pair<kind, object_key>& place,
            std::function<void(json::object&)> change) {
    ask(work, get_object{place.first, place.second},
        [this, work, does, what = place.first, change = std::move(change)](json::object stored) {
          change(stored);
          ask(work, write_object{does, what, key_of(stored), json::serialize(stored)},
              [this, work](const json::object&) { finish(work); });
        });
  }

  static write_object creation_of(kind what, const json::object& object) {
    return {action::create, what, key_of(object), json::serialize(object)};
  }

  /// Any failure but the `expected` one ends the job, which is tried again after a pause.
  template <class Request>
  void ask(const job& work, Request request, object_handler then,
           std::pair<errc, std::function<void()>> expected = {}) {
    self_->request(store_, caf::infinite, std::move(request))
        .then([then = std::move(then)](const stored_object& stored) { then(object_of(stored)); },
              [this, work, expected = std::move(expected)](const caf::error& problem) {
                const auto why = to_failure(problem);
                if (expected.second && why.code == expected.first)
                  expected.second();
                else
                  finish(work, why);
              });
  }

  handle::pointer self_;
  store_actor store_;
  ledger_service ledger_;
  std::shared_ptr<const duty> duty_;
  std::map<object_key, std::shared_ptr<const release>> releases_;
  /// By function and version uid, until the version's record says the same.
  std::map<object_key, std::map<std::string, load_observed>> loads_;
  std::deque<object_key> due_; ///< Only those that are also in `queued_` count.
  std::set<object_key> queued_;
  std::set<object_key> running_;
  std::set<object_key> failed_;
  std::set<std::string> without_runs_; ///< The uids of versions that are yet to be marked so.
  time_point look_for_runs_at_ = never;
  std::string last_error_text_;
  first_batch_gate first_batch_;
  wake_up_timer timer_;
};

} // namespace

releaser_actor spawn_releaser(caf::actor_system& system, store_actor store, watcher_actor watcher,
                              ledger_service ledger, std::shared_ptr<const duty> own_duty) {
  return spawn_from_state<releaser_state>(system, std::move(store), std::move(watcher),
                                          std::move(ledger), std::move(own_duty));
}

} // namespace troupe::actors
