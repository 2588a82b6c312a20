#include "actors/triggers/source_kinds.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

namespace troupe::actors {

namespace {

using change_type = object_event::type;

constexpr std::size_t max_backlog = 1000;
constexpr std::size_t max_backlog_bytes = 16U << 20U;

/// A watch has no field for this. These outlast a hiccup of a few seconds.
constexpr std::uint32_t retries_before_dead_letter = 5;

// A position names every object, so a large one is written less often.
constexpr duration min_save_pause = 200ms;
constexpr duration save_pause_per_object = 200us;

struct known_object {
  std::string uid;
  store_version version = 0; ///< Zero if the function may or may not have heard of it.
};

using objects_by_name = std::map<std::string, known_object>;

store_version version_in(const json::value& text) {
  return parse_integer<store_version>(text_at(text, {})).value_or(0);
}

void record(const object_change& change, objects_by_name& objects) {
  if (change.happened == change_type::deleted)
    objects.erase(change.name);
  else
    objects[change.name] = {change.uid, change.version};
}

/// Knows the objects twice: as read from Kubernetes, to turn a list into differences, and as told
/// to the function, which is what a successor needs.
class watch final : public event_source {
public:
  watch(const trigger_plan& plan, outbox& events, const event_suppliers& suppliers,
        actor_executor on_actor)
      : plan_{plan}, spec_{std::get<watch_spec>(plan.trigger->spec.source)}, events_{events},
        suppliers_{suppliers}, on_actor_{std::move(on_actor)} {
    const auto makes_dead_letters = suppliers.ledger.add_dead_letter && !plan.drops_failed();
    events_.set_rules({.max_retries = makes_dead_letters ? retries_before_dead_letter : 0,
                       .keeps_failed = !plan.drops_failed()});
  }

  void start(const json::value& position, moment /*now*/) override {
    if (text_at(position, {"type"}) == spec_.watched.name &&
        text_at(position, {"selector"}) == spec_.selector) {
      delivered_version_ = version_in(value_at(position, {"version"}));
      for (const auto& object : members_at(position, {"objects"}))
        if (const auto& fields = items_at(object.value(), {}); fields.size() == 2)
          delivered_[object.key()] = {text_at(fields[0], {}), version_in(fields[1])};
    }
    read_ = delivered_;
    feed_ = suppliers_.open_feed(
        plan_.meta().key.ns, spec_, delivered_version_,
        [this, on_actor = on_actor_](feed_update news) {
          on_actor([this, news = std::move(news)]() mutable { hear(std::move(news)); });
        });
  }

  void ended(outbox::ended event) override {
    if (event.how == outbox::outcome::abandoned)
      return;
    const auto delivered = std::move(pending_.front());
    pending_.pop_front();
    record(delivered.change, delivered_);
    delivered_version_ = delivered.resume_at;
    ++edits_;
    if (delivered.change.happened == change_type::deleted)
      if (const auto namesake = std::ranges::find_if(
              pending_,
              [&](const step& next) { return next.change.name == delivered.change.name; });
          namesake != pending_.end())
        record_ahead(namesake->change);
  }

  time_point advance(moment now) override {
    if (written_edits_ >= awaited_edit_)
      for (auto& event : std::exchange(held_back_, {}))
        events_.add(std::move(event));
    if (!events_.is_closed() && held_back_.empty() && events_.backlog() < max_backlog &&
        events_.backlog_bytes() < max_backlog_bytes && std::exchange(is_feed_waiting_, false))
      feed_->proceed();
    return edits_ != saved_edits_ && now.steady < next_save_ ? next_save_ : never;
  }

  std::optional<json::object> unsaved_position(time_point now) override {
    if (edits_ == saved_edits_ || (now < next_save_ && !events_.is_closed()))
      return std::nullopt;
    saving_edits_ = edits_;
    next_save_ = now + min_save_pause + save_pause_per_object * std::ssize(delivered_);
    json::object objects;
    for (const auto& [name, one] : delivered_)
      objects[name] = json::array{one.uid, std::to_string(one.version)};
    return json::object{{"type", spec_.watched.name},
                        {"selector", spec_.selector},
                        {"version", std::to_string(delivered_version_)},
                        {"objects", std::move(objects)}};
  }

  void position_written(bool has_succeeded) override {
    // A store that fails must not stop the events.
    written_edits_ = saving_edits_;
    if (has_succeeded)
      saved_edits_ = saving_edits_;
  }

  [[nodiscard]] source_health health() const override { return health_; }

  void describe(json::object& state, moment /*now*/) const override {
    // Any number of events may wait at an API server that does not answer.
    if (std::holds_alternative<failure>(health_))
      state["backlog"] = nullptr;
  }

private:
  struct step {
    object_change change;
    store_version resume_at = 0; ///< Zero within a list, which a successor must make again.
  };

  void hear(feed_update news) {
    is_feed_waiting_ = true;
    health_ = health_with(news.trouble);
    if (events_.is_closed())
      return;
    if (news.is_first_page)
      unlisted_ = read_;
    for (auto& change : news.changes) {
      if (const auto version = change.version; news.is_page)
        compare(std::move(change));
      else
        announce(std::move(change), version);
    }
    if (news.version == 0)
      return;
    for (const auto& [name, gone] : std::exchange(unlisted_, {}))
      announce(deletion_of(name, gone), 0);
    if (!pending_.empty())
      pending_.back().resume_at = news.version;
    else if (std::exchange(delivered_version_, news.version) != news.version)
      ++edits_;
  }

  void compare(object_change listed) {
    const auto before = unlisted_.extract(listed.name);
    if (before && before.mapped().uid != listed.uid)
      announce(deletion_of(listed.name, before.mapped()), 0);
    else if (before && before.mapped().version == listed.version)
      return;
    else if (before && before.mapped().version != 0)
      listed.happened = change_type::modified;
    announce(std::move(listed), 0);
  }

  [[nodiscard]] object_change deletion_of(const std::string& name, const known_object& gone) const {
    const json::object stub{{"kind", spec_.watched.name},
                            {"apiVersion", spec_.watched.api_version},
                            {"metadata",
                             {{"name", name},
                              {"namespace", plan_.meta().key.ns},
                              {"uid", gone.uid},
                              {"resourceVersion", std::to_string(gone.version)}}}};
    return {change_type::deleted, gone.uid, name, gone.version, to_pretty_json(stub) + '\n'};
  }

  /// An object is stored before its first call, so that a successor can report its deletion.
  void record_ahead(const object_change& change) {
    if (delivered_.try_emplace(change.name, known_object{change.uid}).second)
      awaited_edit_ = ++edits_;
  }

  void announce(object_change change, store_version resume_at) {
    constexpr std::array type_names{"ADDED", "MODIFIED", "DELETED"};
    record(change, read_);
    record_ahead(change);
    auto call = plan_.blank_call();
    call.headers = {
        {"Content-Type", "application/json"},
        {"X-Kubernetes-Event-Type", type_names.at(static_cast<std::size_t>(change.happened))},
        {"X-Kubernetes-Object-Type", std::string{spec_.watched.name}}};
    call.body = std::exchange(change.body, {});
    pending_.push_back({std::move(change), resume_at});
    held_back_.push_back({++last_event_, std::move(call)});
  }

  const trigger_plan& plan_;
  const watch_spec& spec_;
  outbox& events_;
  const event_suppliers& suppliers_;
  actor_executor on_actor_;

  objects_by_name read_;
  objects_by_name unlisted_;             ///< Objects that a list under way has not shown yet.
  std::deque<step> pending_;             ///< One for each event in the outbox, or held back.
  std::vector<outbox::event> held_back_; ///< Until the write of `awaited_edit_`.
  objects_by_name delivered_;
  store_version delivered_version_ = 0;
  event_id last_event_ = 0;

  std::uint64_t edits_ = 0;
  std::uint64_t saving_edits_ = 0;
  std::uint64_t written_edits_ = 0;
  std::uint64_t saved_edits_ = 0;
  std::uint64_t awaited_edit_ = 0;
  time_point next_save_;

  source_health health_;
  bool is_feed_waiting_ = false;
  std::unique_ptr<object_feed> feed_;
};

} // namespace

std::unique_ptr<event_source> make_watch(const trigger_plan& plan, outbox& events,
                                         const event_suppliers& suppliers,
                                         const actor_executor& on_actor) {
  return std::make_unique<watch>(plan, events, suppliers, on_actor);
}

} // namespace troupe::actors
