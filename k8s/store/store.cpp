#include "k8s/store/store.hpp"

#include "base/back_off.hpp"
#include "k8s/client/collection.hpp"
#include "k8s/installation.hpp"
#include "k8s/store/status_cache.hpp"
#include "messages/protocols/background.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

#include <list>

namespace troupe::k8s {

namespace {

constexpr std::size_t max_status_writes = 4;
/// A watch is closed if its reader does not ask for more within this time.
constexpr duration parking_limit = 5s;
/// Fission's executor would remove this finalizer from a deleted Function, so we have to.
constexpr std::string_view fissions_finalizer = "fission.io/function-cleanup";

net::client_request request_for(const write_object& write) {
  using action = write_object::action;
  const auto objects = collection_of(write.what, write.key.ns);
  const std::string query = write.dry_run ? "?dryRun=All" : "";
  if (write.does == action::create)
    return with_json("POST", objects.path() + query, write.json);
  if (write.does != action::remove)
    return with_json("PUT",
                     objects.path_of(write.key) + (write.does == action::replace ? "" : "/status") +
                         query,
                     write.json);
  json::object options{{"preconditions", members_at(parse_json(write.json), {"metadata"})}};
  if (write.dry_run)
    options["dryRun"] = json::array{"All"};
  return with_json("DELETE", objects.path_of(write.key), json::serialize(options));
}

stored_object perform(const api_client& api, write_object write) {
  using action = write_object::action;
  const auto current = [&] {
    return read_object(api.fetch({.target = collection_of(write.what).path_of(write.key)}));
  };
  if (write.does == action::remove) {
    auto last = current();
    // The answer is the object itself only if a finalizer holds it back.
    auto answer = read_object(api.fetch(request_for(write)));
    last.version = 0;
    return text_at(parse_json(answer.json), {"metadata", "deletionTimestamp"}).empty() ? last
                                                                                       : answer;
  }
  auto object = parse_json(write.json).as_object();
  if (write.does == action::create || !text_at(object, {"metadata", "resourceVersion"}).empty())
    return read_object(api.fetch(request_for(write)));
  // Kubernetes replaces a custom resource only at a named version.
  constexpr int max_attempts = 20;
  for (int attempt = 1;; ++attempt) {
    object_at(object, {"metadata"})["resourceVersion"] = std::to_string(current().version);
    write.json = json::serialize(object);
    try {
      return read_object(api.fetch(request_for(write)));
    } catch (const error& problem) {
      if (problem.code() != errc::conflict || attempt == max_attempts)
        throw;
    }
  }
}

class store_state {
public:
  using handle = store_actor::extend<caf::reacts_to<continuation>, caf::reacts_to<wake_up>>;
  static constexpr const char* name = "store";

  store_state(handle::pointer self, const api_client& api, store_duties duties)
      : self_{self}, api_{api.until(stop_)}, duties_{std::move(duties)},
        background_{executor_of(handle{self}), stop_} {}
  store_state(const store_state&) = delete;
  store_state& operator=(const store_state&) = delete;

  ~store_state() {
    for (auto& [mark, reply] : flushes_)
      reply.deliver(caf::make_error(caf::sec::request_receiver_down));
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{
              {{"server", api_.server()}, {"unwrittenStatuses", statuses_.backlog()}}, {}};
        },
        [this](const get_object& request) {
          const auto path = collection_of(request.what).path_of(request.key);
          return background_.answer(
              self_, [this, path] { return read_object(api_.fetch({.target = path})); },
              [](auto&) {});
        },
        [this](const list_objects& request) { return list(request); },
        [this](const write_object& request) {
          return background_.answer(
              self_, [this, request] { return perform(api_, request); }, [](auto&) {});
        },
        [this](const watch_objects& request) { return watch(request); },
        [this](const write_statuses& request) {
          for (const auto& report : request.reports)
            statuses_.report(report);
          review();
        },
        [this](flush) {
          auto reply = self_->make_response_promise<done>();
          flushes_.emplace_back(statuses_.mark(), reply);
          review();
          return reply;
        },
        [this](const continuation& task) {
          task.run();
          review();
        },
        [this](wake_up) {
          timer_.fired(now());
          review();
        },
    };
  }

private:
  /// A watch between two of its reader's requests. Meanwhile TCP holds the server back.
  struct parked_watch {
    kind what;
    std::string ns;
    std::optional<event_stream> stream = {};
    time_point until = {};
  };

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  caf::typed_response_promise<object_page> list(const list_objects& request) {
    return background_.answer(
        self_,
        [this, request] {
          return list_page(api_, collection_of(request.what, request.ns), request.continue_token,
                           request.limit);
        },
        [this, what = request.what](const object_page& page) {
          for (const auto& object : page.objects)
            saw(what, object);
        });
  }

  caf::typed_response_promise<object_events> watch(const watch_objects& request) {
    const auto parked = std::find_if(parked_.begin(), parked_.end(), [&](const auto& one) {
      return one->what == request.what && one->ns == request.ns &&
             one->stream->position() == request.after;
    });
    auto taken = std::make_shared<parked_watch>(parked_watch{request.what, request.ns});
    if (parked != parked_.end()) {
      taken = *parked;
      parked_.erase(parked);
    }
    return background_.answer(
        self_,
        [this, request, taken] {
          if (!taken->stream)
            taken->stream.emplace(api_, collection_of(request.what, request.ns), request.after);
          return taken->stream->next(request.max_wait);
        },
        [this, taken](const object_events& batch) {
          for (const auto& [happened, object] : batch.events) {
            if (happened == object_event::type::deleted)
              statuses_.forget(taken->what, object.key, object.version);
            else
              saw(taken->what, object);
          }
          taken->until = now() + parking_limit;
          if (!taken->stream->has_ended())
            parked_.push_back(taken);
        });
  }

  void saw(kind what, const stored_object& stored) {
    if (!info_of(what).has_status())
      return;
    const auto object = json_or_null(stored.json);
    statuses_.saw(what, stored.key, stored.version, object);
    if (what == kind::function && duties_.finishes_deletions &&
        !text_at(object, {"metadata", "deletionTimestamp"}).empty())
      release(stored.key, items_at(object, {"metadata", "finalizers"}));
  }

  void release(const object_key& function, const json::array& finalizers) {
    const auto* found =
        std::find(finalizers.begin(), finalizers.end(), json::value(fissions_finalizer));
    if (found == finalizers.end())
      return;
    const auto place = "/metadata/finalizers/" + std::to_string(found - finalizers.begin());
    const auto request = patch(
        patch_type::json, collection_of(kind::function).path_of(function),
        json::array{json::object{{"op", "test"}, {"path", place}, {"value", fissions_finalizer}},
                    json::object{{"op", "remove"}, {"path", place}}});
    background_.run(
        [this, request] {
          api_.persist([&] { api_.fetch(request); });
          return done{};
        },
        [function](const outcome<done>& result) {
          if (const auto* why = std::get_if<failure>(&result); why && why->code == errc::forbidden)
            spdlog::warn("cannot finish deleting function {}: {}", function.text(), why->message);
        });
  }

  void write_status(const status_cache::write& write) {
    ++status_writes_;
    // The uid excludes a new object of the same name. The status is ours, so no version is named.
    const auto request = patch(
        patch_type::merge, collection_of(write.what).path_of(write.key) + "/status",
        json::object{{"metadata", {{"uid", write.uid}}}, {"status", parse_json(write.status)}});
    background_.run(
        [this, request, what = write.what] {
          if (!duties_.may_report(what))
            throw error{errc::conflict, "another node writes it now"};
          return read_object(api_.fetch(request));
        },
        [this, write](const outcome<stored_object>& result) { status_ended(write, result); });
  }

  void status_ended(const status_cache::write& write, const outcome<stored_object>& result) {
    --status_writes_;
    const auto* why = std::get_if<failure>(&result);
    const auto should_retry =
        why != nullptr && (why->code == errc::unavailable || why->code == errc::forbidden);
    if (why == nullptr)
      saw(write.what, std::get<stored_object>(result));
    else if (why->code != errc::not_found && why->code != errc::conflict &&
             std::exchange(last_error_text_, why->message) != why->message)
      spdlog::warn("cannot write the status of {} {}: {}", info_of(write.what).name,
                   write.key.text(), why->message);
    statuses_.ended(write, should_retry);
    if (should_retry && retry_at_ == never)
      retry_at_ = now() + pauses_.next();
    else if (statuses_.backlog() == 0)
      pauses_.reset();
  }

  void review() {
    if (retry_at_ <= now()) {
      retry_at_ = never;
      statuses_.retry();
    }
    timer_.set(self_, retry_at_);
    while (status_writes_ < max_status_writes) {
      const auto write = statuses_.next();
      if (!write)
        break;
      write_status(*write);
    }

    for (auto& [mark, reply] : flushes_)
      if (statuses_.is_written(mark))
        reply.deliver(done{});
    std::erase_if(flushes_, [](const auto& one) { return !one.second.pending(); });

    parked_.remove_if([this](const auto& one) { return one->until <= now(); });
    if (!parked_.empty())
      timer_.set(self_, parked_.front()->until);
  }

  handle::pointer self_;
  std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();
  api_client api_;
  store_duties duties_;
  std::list<std::shared_ptr<parked_watch>> parked_;
  status_cache statuses_;
  std::size_t status_writes_ = 0;
  back_off pauses_;
  time_point retry_at_ = never;
  std::string last_error_text_;
  std::vector<std::pair<std::uint64_t, caf::typed_response_promise<done>>> flushes_;
  wake_up_timer timer_;
  background background_;
};

} // namespace

store_actor spawn_store(caf::actor_system& system, api_client api, store_duties duties) {
  return spawn_from_state<store_state>(system, std::move(api), std::move(duties));
}

} // namespace troupe::k8s
