#include "actors/router/route_builder.hpp"

#include "resources/credentials.hpp"
#include "resources/routes.hpp"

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

route_builder::route_builder(const dispatch::route_table& inherited,
                             dispatch::slot_board::alert owner)
    : owner_{std::move(owner)} {
  inherited.for_each_board([this](const dispatch::board_ptr& board) {
    if (const auto function = board->function()) {
      board->set_owner(owner_);
      boards_[board->function_uid()] = {function->key(), board};
      table_.set_board({function->key()}, board);
    }
  });
}

route_builder::outcome route_builder::apply(const changes& batch) {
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
    while (!locators_.empty())
      set_secret(object_key{locators_.begin()->first}, nullptr);
  }
  for (const auto& [key, function] : batch.functions)
    set_function(key, function, result);
  for (const auto& [key, split] : batch.splits) {
    if (split)
      splits_[key] = split;
    else
      splits_.erase(key);
    auto choice = split ? choice_for(key) : dispatch::board_choice{};
    table_.set_choice({key},
                      choice.options.empty()
                          ? nullptr
                          : std::make_shared<const dispatch::board_choice>(std::move(choice)));
    serve_again(key);
  }
  for (const auto& [key, trigger] : batch.of<http_trigger>(kind::http_trigger))
    set_trigger(key, trigger);
  for (const auto& [key, secret] : batch.of<file_set>(kind::secret))
    set_secret(key, secret.get());

  for (const auto& key : std::exchange(to_report_, {}))
    if (const auto known = triggers_.find(key); known != triggers_.end())
      result.reports.push_back(report(known->second));
  return result;
}

dispatch::board_ptr route_builder::board(const std::string& function_uid) const {
  const auto found = boards_.find(function_uid);
  return found == boards_.end() ? nullptr : found->second.second;
}

void route_builder::set_function(const object_key& key, const function_ptr& function,
                                 outcome& result) {
  if (const auto known = table_.board({key})) {
    const auto is_same = function && function->meta().uid == known->function_uid();
    // Calls that wait for a canary go on to the function, once that runs the same version.
    const auto [owner, version] = split_qualified(key.name);
    if (const auto& heir = table_.board({{key.ns, owner}}); !function && heir && heir != known)
      if (const auto live = heir->function()->version; live && live->meta.key.name == version)
        known->set_successor(heir);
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
  table_.set_board({key}, fresh);
  serve_again(key);
}

void route_builder::serve_again(const object_key& function) {
  if (const auto users = triggers_of_function_.find(function);
      users != triggers_of_function_.end()) {
    for (const auto& user : users->second) {
      unserve(triggers_.at(user));
      serve(triggers_.at(user));
    }
  }
}

dispatch::board_choice route_builder::choice_for(const object_key& function) const {
  const auto split = splits_.find(function);
  dispatch::board_choice choice;
  for (const auto& [name, percent] :
       split != splits_.end() ? *split->second : traffic_split{{function.name, 100}}) {
    const auto& board = table_.board({{function.ns, name}});
    if (!board)
      return {};
    choice.options.push_back({board, percent});
  }
  return choice;
}

void route_builder::set_trigger(const object_key& key,
                                const std::shared_ptr<const http_trigger>& trigger) {
  entry fresh{trigger, nullptr};
  if (auto old = triggers_.extract(key)) {
    // The counters stay, since a call that began under the old weights may yet fail.
    if (trigger && trigger->meta.uid == old.mapped().trigger->meta.uid)
      fresh.counters = std::move(old.mapped().counters);
    unserve(old.mapped());
    for (const auto& function : old.mapped().trigger->spec.functions)
      unindex(triggers_of_function_, object_key{key.ns, function.name}, key);
  }
  if (!trigger)
    return;
  for (const auto& function : trigger->spec.functions)
    triggers_of_function_[{key.ns, function.name}].insert(key);
  std::erase_if(fresh.counters, [&](const auto& one) {
    return std::ranges::count(trigger->spec.functions, one.first, &weighted_function::name) == 0;
  });
  serve(triggers_[key] = std::move(fresh));
}

void route_builder::set_secret(const object_key& key, const file_set* secret) {
  if (const auto old = locators_.extract(key))
    table_.set_credential(old.mapped(), nullptr);
  if (const auto found = secret != nullptr ? credential::from(*secret) : std::nullopt)
    table_.set_credential(locators_[key] = found->locator(),
                          std::make_shared<const credential>(*found));
}

void route_builder::unserve(entry& known) {
  if (!known.served)
    return;
  table_.remove(std::exchange(known.served, nullptr));
  const auto address = address_of(known.trigger->spec);
  to_report_.insert(served_at_[address].begin(), served_at_[address].end());
  unindex(served_at_, address, known.trigger->meta.key);
}

dispatch::board_choice route_builder::boards_for(entry& known) const {
  dispatch::board_choice all;
  const auto& functions = known.trigger->spec.functions;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const auto& [name, weight] = functions[i];
    const auto choice = choice_for({known.trigger->meta.key.ns, name});
    if (choice.options.empty())
      return {};
    const auto counter =
        functions.size() == 1
            ? nullptr
            : known.counters.try_emplace(name, std::make_shared<dispatch::call_counter>())
                  .first->second;
    for (const auto& one : choice.options)
      all.options.push_back({one.board, one.weight * weight, counter, i});
  }
  return all;
}

void route_builder::serve(entry& known) {
  const auto& trigger = *known.trigger;
  to_report_.insert(trigger.meta.key);
  dispatch::route route{known.trigger,
                        can_be_served(trigger) ? boards_for(known) : dispatch::board_choice{}};
  if (route.boards.options.empty() && !must_keep_its_place(trigger))
    return;
  static const cors_policy refuses_all;
  route.cors = trigger.blocker() == nullptr ? trigger.spec.cors.get() : &refuses_all;
  route.is_locked = route.boards.options.empty() || has_invalid_guard(trigger);
  known.served = std::make_shared<const dispatch::route>(std::move(route));
  table_.add(known.served);
  auto& rivals = served_at_[address_of(trigger.spec)];
  to_report_.insert(rivals.begin(), rivals.end());
  rivals.insert(trigger.meta.key);
}

status_report route_builder::report(const entry& known) const {
  auto result = report_on(kind::http_trigger, *known.trigger);
  auto admitted = admission_of(known);
  result.conditions.push_back(admitted);
  admitted.type = "Ready";
  result.conditions.push_back(std::move(admitted));
  return result;
}

condition route_builder::admission_of(const entry& known) const {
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
    if (choice_for({trigger.meta.key.ns, function.name}).options.empty())
      return refused("FunctionNotFound", missing_function_message(function.name));
  for (const auto& key : served_at_.at(address_of(trigger.spec))) {
    const auto& rival = *triggers_.at(key).trigger;
    if ((rival.spec.methods & trigger.spec.methods) != 0 && dispatch::is_older(rival, trigger))
      return refused("RouteConflict", conflict_message(key));
  }
  return {"RouteAdmitted", condition::truth::yes, "RouteAdmitted", ""};
}

} // namespace troupe::actors
