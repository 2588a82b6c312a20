#include "actors/router/route_book.hpp"

#include "messages/routes.hpp"

namespace troupe::actors {

namespace {

template <class Index, class Key>
void unindex(Index& index, const Key& at, const object_key& trigger) {
  auto& members = index[at];
  members.erase(trigger);
  if (members.empty())
    index.erase(at);
}

} // namespace

route_book::route_book(const dispatch::route_table& inherited, dispatch::slot_board::alert owner)
    : owner_{std::move(owner)} {
  inherited.for_each_function([this](const dispatch::board_ptr& board) {
    if (const auto function = board->function()) {
      board->set_owner(owner_);
      boards_[board->function_uid()] = {function->meta().key, board};
      table_.set_function(function->meta().key, board);
    }
  });
}

route_book::outcome route_book::apply(const changes& batch) {
  outcome result;
  if (batch.complete) {
    std::set<object_key> gone;
    for (const auto& [uid, known] : boards_)
      gone.insert(known.first);
    for (const auto& [key, function] : batch.functions)
      gone.erase(key);
    for (const auto& key : gone)
      set_function(key, nullptr, result);
    while (!triggers_.empty())
      set_trigger(object_key{triggers_.begin()->first}, nullptr);
  }
  for (const auto& [key, function] : batch.functions)
    set_function(key, function, result);
  for (const auto& [key, trigger] : batch.triggers)
    set_trigger(key, trigger);

  for (const auto& key : std::exchange(to_report_, {}))
    if (const auto known = triggers_.find(key); known != triggers_.end())
      result.reports.push_back(report(known->second));
  return result;
}

dispatch::board_ptr route_book::board(const std::string& function_uid) const {
  const auto found = boards_.find(function_uid);
  return found == boards_.end() ? nullptr : found->second.second;
}

void route_book::set_function(const object_key& key, const function_ptr& function,
                              outcome& result) {
  if (const auto known = table_.function(key)) {
    const auto is_same = function && function->meta().uid == known->function_uid();
    known->set_function(is_same ? function : nullptr);
    result.boards.push_back(known);
    if (is_same)
      return;
    boards_.erase(known->function_uid());
  }
  dispatch::board_ptr fresh;
  if (function) {
    fresh = std::make_shared<dispatch::slot_board>(function);
    fresh->set_owner(owner_);
    boards_[fresh->function_uid()] = {key, fresh};
  }
  table_.set_function(key, fresh);
  if (const auto users = triggers_of_function_.find(key); users != triggers_of_function_.end()) {
    for (const auto& user : users->second) {
      unserve(triggers_.at(user));
      serve(triggers_.at(user));
    }
  }
}

void route_book::set_trigger(const object_key& key,
                             const std::shared_ptr<const http_trigger>& trigger) {
  entry fresh{trigger, nullptr};
  if (auto old = triggers_.extract(key)) {
    // A call that began under the old weights may yet fail.
    if (trigger && trigger->meta.uid == old.mapped().trigger->meta.uid)
      fresh.tallies = std::move(old.mapped().tallies);
    unserve(old.mapped());
    for (const auto& function : old.mapped().trigger->spec.functions)
      unindex(triggers_of_function_, object_key{key.ns, function.name}, key);
  }
  if (!trigger)
    return;
  for (const auto& function : trigger->spec.functions)
    triggers_of_function_[{key.ns, function.name}].insert(key);
  std::erase_if(fresh.tallies, [&](const auto& one) {
    return std::ranges::count(trigger->spec.functions, one.first, &weighted_function::name) == 0;
  });
  serve(triggers_[key] = std::move(fresh));
}

void route_book::unserve(entry& known) {
  if (!known.served)
    return;
  table_.remove(std::exchange(known.served, nullptr));
  const auto address = address_of(known.trigger->spec);
  to_report_.insert(served_at_[address].begin(), served_at_[address].end());
  unindex(served_at_, address, known.trigger->meta.key);
}

void route_book::serve(entry& known) {
  const auto& trigger = *known.trigger;
  to_report_.insert(trigger.meta.key);
  if (!can_be_served(trigger))
    return;
  dispatch::route route{known.trigger, {}};
  for (const auto& function : trigger.spec.functions)
    if (!route.boards.emplace_back(table_.function({trigger.meta.key.ns, function.name})))
      return;
  if (trigger.blocker() == nullptr)
    route.cors = trigger.spec.cors.get();
  if (route.boards.size() > 1)
    for (const auto& function : trigger.spec.functions)
      route.tallies.push_back(
          known.tallies.try_emplace(function.name, std::make_shared<dispatch::call_tally>())
              .first->second);
  known.served = std::make_shared<const dispatch::route>(std::move(route));
  table_.add(known.served);
  auto& rivals = served_at_[address_of(trigger.spec)];
  to_report_.insert(rivals.begin(), rivals.end());
  rivals.insert(trigger.meta.key);
}

status_report route_book::report(const entry& known) const {
  auto result = report_on(kind::http_trigger, *known.trigger);
  auto admitted = admission_of(known);
  result.conditions.push_back(admitted);
  admitted.type = "Ready";
  result.conditions.push_back(std::move(admitted));
  return result;
}

condition route_book::admission_of(const entry& known) const {
  const auto refused = [](const char* reason, std::string message) {
    return condition{"RouteAdmitted", condition::truth::no, reason, std::move(message)};
  };
  const auto& trigger = *known.trigger;
  if (const auto* blocker = trigger.blocker()) {
    if (concerns_cors(*blocker))
      return refused("InvalidCorsConfig", blocker->text());
    const auto is_path = blocker->field == "spec.relativeurl" || blocker->field == "spec.prefix";
    return refused(is_path ? "InvalidRouteTemplate" : reason_for(*blocker), blocker->text());
  }
  for (const auto& function : trigger.spec.functions)
    if (!table_.function({trigger.meta.key.ns, function.name}))
      return refused("FunctionNotFound", missing_function_message(function.name));
  for (const auto& key : served_at_.at(address_of(trigger.spec))) {
    const auto& rival = *triggers_.at(key).trigger;
    if ((rival.spec.methods & trigger.spec.methods) != 0 && dispatch::is_older(rival, trigger))
      return refused("RouteConflict", conflict_message(key));
  }
  return {"RouteAdmitted", condition::truth::yes, "RouteAdmitted", ""};
}

} // namespace troupe::actors
