// Converts the objects of Fission's first API.

#include "base/digest.hpp"
#include "base/text.hpp"
#include "cli/dumps/legacy.hpp"
#include "cli/output.hpp"
#include "resources/names.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

/// Deterministic, so that a restore can be run again.
std::string with_suffix(const std::string& name, std::string_view seed) {
  return name.substr(0, 56) + '-' + sha256{}.add_parts({name, seed}).hex().substr(0, 6);
}

/// Makes a DNS label of a name, in the same way as `fission upgrade`.
std::string label_from(std::string name) {
  for (auto& c : name)
    c = is_alphanumeric(c) ? to_lower(c) : '-';
  name.erase(0, name.find_first_not_of("-0123456789"));
  name.resize(std::min<std::size_t>(name.size(), 59));
  name.erase(name.find_last_not_of('-') + 1);
  return name.empty() ? "unnamed" : name;
}

class converter {
public:
  converter(const json::value& state, snapshot& result) : state_{state}, result_{result} {
    for (const auto& change : members_at(state, {"namechanges"}))
      taken_.insert(names_[change.key()] = text_at(change.value(), {}));
    for (const auto& collection : legacy_collections) {
      for (const auto& object : items_at(state, {collection.array})) {
        if (is_dns_label(name_of(object)))
          taken_.insert(name_of(object));
        pinned_.emplace(text_at(object, {"function", "name"}),
                        text_at(object, {"function", "uid"}));
      }
    }
  }

  void run() {
    for (const auto& env : items_at(state_, {"environments"}))
      add(kind::environment, renamed(name_of(env)),
          {{"version", 1},
           {"runtime", json::object{{"image", text_at(env, {"runContainerImageUrl"})}}}});
    add_functions();
    for (const auto& route : items_at(state_, {"httptriggers"}))
      add_trigger(kind::http_trigger, route,
                  {{"relativeurl", text_at(route, {"urlpattern"})},
                   {"method", text_at(route, {"method"})}});
    for (const auto& timer : items_at(state_, {"timetriggers"}))
      add_trigger(kind::time_trigger, timer, {{"cron", text_at(timer, {"cron"})}});
    for (const auto& queue : items_at(state_, {"mqtriggers"}))
      add_trigger(kind::queue_trigger, queue,
                  {{"mqtkind", "fission"},
                   {"messageQueueType", text_at(queue, {"messageQueueType"})},
                   {"topic", text_at(queue, {"topic"})},
                   {"respTopic", text_at(queue, {"respTopic"})}});
    for (const auto& watch : items_at(state_, {"watches"}))
      add_watch(watch);
  }

private:
  std::string renamed(const std::string& old) {
    auto& name = names_[old];
    if (name.empty() && is_dns_label(old))
      name = old;
    for (int copy = 0; name.empty(); ++copy)
      if (auto next = label_from(old) + (copy == 0 ? "" : '-' + std::to_string(copy));
          taken_.insert(next).second)
        name = std::move(next);
    if (name != old)
      warn("'" + old + "' is now named '" + name + "'");
    return name;
  }

  void add(kind what, const std::string& name, json::object spec) {
    add_modernized(what, {{"metadata", json::object{{"name", name}}}, {"spec", std::move(spec)}},
                   cron_dialect::seconds_first, result_);
  }

  /// The state lists a function's current revision, and any that a trigger pins, in no order.
  void add_functions() {
    std::map<std::string, std::map<std::string, const json::value*>> revisions;
    for (const auto& function : items_at(state_, {"functions"}))
      revisions[name_of(function)][text_at(function, {"metadata", "uid"})] = &function;
    for (const auto& named : revisions) {
      const auto& [old_name, by_uid] = named;
      auto current = std::find_if(by_uid.begin(), by_uid.end(), [&](const auto& one) {
        return one.first.empty() || !pinned_.contains({named.first, one.first});
      });
      if (current == by_uid.end() && by_uid.size() > 1)
        report_loss("which revision of function '" + old_name +
                    "' is the current one; check its code");
      if (current == by_uid.end())
        current = by_uid.begin();
      for (const auto& [uid, function] : by_uid) {
        const auto is_current = uid == current->first;
        const auto name = is_current ? renamed(old_name) : with_suffix(renamed(old_name), uid);
        if (!is_current)
          warn(("a pinned revision of function '" + old_name)
                   .append("' is now the function '")
                   .append(name) +
               "'");
        functions_[{old_name, uid}] = name;
        add_function(name, *function);
      }
    }
  }

  void add_function(const std::string& name, const json::value& function) {
    const auto code = base64_decode(text_at(function, {"code"}));
    if (!code)
      refuse("the code of function '" + name_of(function) + "' is not base64");
    if (code->empty())
      report_loss("the code of function '" + name_of(function) + "', which the dump lacks");
    const json::object env{{"name", renamed(text_at(function, {"environment", "name"}))}};
    const auto package = with_suffix(name, "package");
    add(kind::package, package, {{"environment", env}, {"deployment", result_.add_code(*code)}});
    add(kind::function, name,
        {{"environment", env},
         {"package", json::object{{"packageref", json::object{{"name", package}}}}}});
  }

  void add_trigger(kind what, const json::value& trigger, json::object spec) {
    const auto old_name = text_at(trigger, {"function", "name"});
    const auto uid = text_at(trigger, {"function", "uid"});
    const auto revision = functions_.find({old_name, uid});
    if (!uid.empty() && revision == functions_.end())
      report_loss("the revision that trigger '" + name_of(trigger) +
                  "' pins; it calls the current one");
    spec["functionref"] = {
        {"type", "name"},
        {"name", revision != functions_.end() ? revision->second : renamed(old_name)}};
    add(what, renamed(name_of(trigger)), std::move(spec));
  }

  void add_watch(const json::value& watch) {
    for (const std::string key : {"labelselector", "fieldselector", "target"})
      if (!text_at(watch, {key}).empty())
        report_loss("watch '" + name_of(watch) + "': " + key);
    add_trigger(
        kind::watch_trigger, watch,
        {{"namespace", text_at(watch, {"namespace"})}, {"type", text_at(watch, {"objtype"})}});
  }

  const json::value& state_;
  snapshot& result_;
  std::map<std::string, std::string> names_; ///< Old name to new, for all kinds.
  std::set<std::string> taken_;
  std::set<std::pair<std::string, std::string>> pinned_; ///< A function's name and uid.
  std::map<std::pair<std::string, std::string>, std::string> functions_; ///< Revision to name.
};

} // namespace

void add_v1_state(const json::value& state, snapshot& result) {
  converter{state, result}.run();
}

} // namespace troupe::cli
