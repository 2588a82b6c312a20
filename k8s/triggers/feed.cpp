#include "k8s/triggers/feed.hpp"

#include "base/back_off.hpp"
#include "k8s/client/collection.hpp"

#include <semaphore>
#include <thread>

namespace troupe::k8s {

namespace {

collection collection_for(const std::string& ns, const watch_spec& spec) {
  const auto& [name, plural, api_version] = spec.watched;
  return {(api_version == "v1" ? "/api/" : "/apis/") + std::string{api_version},
          std::string{plural}, ns, spec.selector.empty() ? "" : label_selector(spec.selector)};
}

class feed final : public object_feed {
public:
  feed(const api_client& api, const std::string& ns, const watch_spec& spec, store_version after,
       std::function<void(feed_update)> tell)
      : api_{api.until(stop_)}, watched_{spec.watched}, objects_{collection_for(ns, spec)},
        position_{after}, tell_{std::move(tell)}, thread_{[this] { run(); }} {}
  feed(const feed&) = delete;
  feed& operator=(const feed&) = delete;

  ~feed() override {
    stop_->raise();
    turns_.release();
  }

  void proceed() override { turns_.release(); }

private:
  void run() {
    for (back_off pauses;;) {
      try {
        if (position_ == 0)
          list();
        follow(pauses);
      } catch (const std::exception& thrown) {
        if (failure_of(thrown).code == errc::history_expired)
          position_ = 0;
        else
          hand_over({.trouble = thrown.what()});
        if (!api_.pause(pauses.next()))
          return;
      }
    }
  }

  void list() {
    for (object_page page; position_ == 0;) {
      feed_update news{.is_page = true, .is_first_page = page.continue_token.empty()};
      page = list_page(api_, objects_, page.continue_token);
      api_.require_role(); // Its position could not be stored, so a successor would repeat it.
      for (const auto& object : page.objects)
        news.changes.push_back(change_of({object_event::type::added, object}));
      if (page.continue_token.empty())
        position_ = news.version = page.version;
      hand_over(std::move(news));
    }
  }

  void follow(back_off& pauses) {
    event_stream stream{api_, objects_, position_};
    hand_over({}); // Clears any reported trouble.
    while (!stream.has_ended()) {
      const auto batch = stream.next(0s);
      api_.require_role();
      feed_update news{.version = batch.version};
      for (const auto& event : batch.events)
        news.changes.push_back(change_of(event));
      position_ = batch.version;
      pauses.reset();
      hand_over(std::move(news));
    }
  }

  /// The items of a list lack their kind.
  [[nodiscard]] object_change change_of(const object_event& event) const {
    json::object object{{"kind", watched_.name}, {"apiVersion", watched_.api_version}};
    auto given = parse_json(event.object.json);
    for (auto& member : given.as_object())
      object[member.key()] = std::move(member.value());
    auto uid = text_at(object, {"metadata", "uid"});
    return {event.happened, std::move(uid), event.object.key.name, event.object.version,
            to_pretty_json(std::move(object)) + '\n'};
  }

  void hand_over(feed_update news) {
    if (stop_->is_raised())
      return;
    tell_(std::move(news));
    turns_.acquire();
  }

  std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();
  api_client api_;
  watched_kind watched_;
  collection objects_;
  store_version position_;
  std::function<void(feed_update)> tell_;
  std::counting_semaphore<> turns_{0};
  std::jthread thread_; ///< Last, so that it ends before what it uses.
};

} // namespace

std::unique_ptr<object_feed> open_feed(const api_client& api, const std::string& ns,
                                       const watch_spec& spec, store_version after,
                                       std::function<void(feed_update)> tell) {
  return std::make_unique<feed>(api, ns, spec, after, std::move(tell));
}

} // namespace troupe::k8s
