#include "cli/objects/rollout.hpp"

#include "cli/commands/function_deletion.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/builds.hpp"
#include "cli/objects/functions.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/routes.hpp"
#include "cli/output.hpp"
#include "resources/archive_url.hpp"

#include <algorithm>
#include <ranges>
#include <thread>

namespace troupe::cli {

namespace {

using action = rollout::action;

constexpr int max_write_attempts = 20;

object_key package_of(const json::object& function) {
  return {key_of(function).ns, text_at(function, {"spec", "package", "packageref", "name"})};
}

/// `wanted`, with what the server and the builder have added to `stored`.
json::object merged(kind what, json::object wanted, const json::object& stored) {
  auto metadata = members_at(stored, {"metadata"});
  for (const auto* key : {"labels", "annotations"}) {
    metadata.erase(key);
    if (const auto& tags = members_at(wanted, {"metadata", key}); !tags.empty())
      metadata[key] = tags;
  }
  wanted["metadata"] = std::move(metadata);
  if (what == kind::package && has_archive(wanted, "source") &&
      !has_archive(wanted, "deployment") && has_archive(stored, "deployment"))
    object_at(wanted, {"spec"})["deployment"] = value_at(stored, {"spec", "deployment"});
  if (const auto& marker = value_at(stored, {"spec", "package", "packageref", "resourceversion"});
      marker.is_string() && package_of(wanted) == package_of(stored))
    object_at(wanted, {"spec", "package", "packageref"})["resourceversion"] = marker;
  return wanted;
}

object_key copy_of(const object_key& package) {
  return {package.ns,
          package.name.substr(0, 48) + "-next-" + sha256{}.add(package.name).hex().substr(0, 6)};
}

bool has_failed(const json::object& package) {
  return has_archive(package, "source") && text_at(package, {"status", "buildstatus"}) == "failed";
}

/// Each object that the namespace's functions refer to, with the name of one such function.
std::map<std::pair<kind, std::string>, std::string> in_use(const client& node) {
  std::map<std::pair<kind, std::string>, std::string> used;
  for (const auto& function : node.list(kind::function))
    for (const auto& reference : references_of(kind::function, function.as_object()))
      used[reference] = name_of(function);
  return used;
}

bool is_same(kind what, const json::object& left, const json::object& right) {
  return as_authored(what, left) == as_authored(what, right);
}

} // namespace

const json::object* rollout::existing(kind what, const object_key& key) {
  // Get secrets and config maps one by one, since a cluster has many unrelated ones.
  if (!info_of(what).has_status()) {
    if (looked_up_.emplace(what, key).second)
      if (auto found = node_.in(key.ns).find(what, key.name))
        existing_[{what, key}] = std::move(*found);
  } else if (looked_up_.emplace(what, object_key{key.ns, ""}).second) {
    for (auto& found : node_.in(key.ns).list(what)) {
      const auto found_key = key_of(found.as_object());
      existing_[{what, found_key}] = std::move(found.as_object());
    }
  }
  const auto found = existing_.find({what, key});
  return found == existing_.end() ? nullptr : &found->second;
}

rollout::step rollout::compare(kind what, json::object wanted) {
  const auto key = key_of(wanted);
  const auto node = node_.in(key.ns);
  for (int attempt = 1;; ++attempt) {
    const auto* stored = existing(what, key);
    if (stored == nullptr) {
      node.send_object(what, wanted, true);
      return {action::create, what, std::move(wanted)};
    }
    try {
      // Only the server knows which differences its defaults and its pruning would undo.
      const auto next = merged(what, wanted, *stored);
      const auto is_equal = is_same(what, next, *stored) ||
                            is_same(what, node.send_object(what, next, true), *stored);
      return {is_equal ? action::keep : action::update, what, std::move(wanted)};
    } catch (const error& problem) {
      if (problem.code() != errc::conflict || attempt == max_write_attempts)
        throw;
      existing_[{what, key}] = node.get(what, key.name);
    }
  }
}

void rollout::write(kind what, const json::object& object) {
  const auto key = key_of(object);
  const auto node = node_.in(key.ns);
  for (int attempt = 1;; ++attempt) {
    try {
      const auto* stored = existing(what, key);
      last_written_[{what, key.ns}] = existing_[{what, key}] =
          node.send_object(what, stored != nullptr ? merged(what, object, *stored) : object);
      return;
    } catch (const error& problem) {
      if (problem.code() != errc::conflict || attempt == max_write_attempts)
        throw error{problem.code(), "cannot write " + noun_of(what) + ' ' + key.text() + ": " +
                                        problem.what() + "; run the command again to go on"};
      existing_[{what, key}] = node.get(what, key.name); // Its status may have been written.
    }
  }
}

void rollout::write_all(kind what, const std::set<const step*>& except) {
  for (const auto& one : steps_) {
    if (one.what != what || one.does == action::keep || one.does == action::remove ||
        except.contains(&one))
      continue;
    if (keeps_order_ && what == kind::http_trigger && one.does == action::create)
      wait_for_next_second(one.object);
    write(what, one.object);
  }
  await_effects();
}

/// Sleeps if the route would count as older than its predecessor: within a second, lesser keys do.
void rollout::wait_for_next_second(const json::object& route) {
  const auto group = tie_group_of(read_route(route));
  if (const auto last = last_routes_.find(group);
      last != last_routes_.end() && key_of(route) < last->second) {
    std::this_thread::sleep_for(1s);
    last_routes_.clear();
  }
  last_routes_[group] = key_of(route);
}

void rollout::await_effects() {
  for (const auto& [where, last] : std::exchange(last_written_, {}))
    if (!node_.can().confirm_writes)
      node_.in(where.second)
          .await_effect(where.first, name_of(last), text_at(last, {"metadata", "resourceVersion"}));
}

bool rollout::changes_spec(const step& one) {
  if (one.does != action::update)
    return false;
  const auto& before = *existing(one.what, key_of(one.object));
  return value_at(merged(one.what, one.object, before), {"spec"}) != value_at(before, {"spec"});
}

/// Rebuilds failed or bypassed sources. As in Fission, a rerun thus gets past a registry outage.
void rollout::request_retries() {
  for (const auto& one : steps_) {
    if (one.what != kind::package || one.does == action::create || one.does == action::remove)
      continue;
    const auto key = key_of(one.object);
    const auto needs_build = [&](const json::object& stored) {
      return (one.does == action::keep && has_failed(stored)) ||
             (!has_archive(one.object, "deployment") && is_source_bypassed(stored));
    };
    if (needs_build(*existing(one.what, key)) && !changes_spec(one) &&
        needs_build(node_.in(key.ns).get(one.what, key.name))) {
      request_build(node_.in(key.ns), key.name);
      has_retried_ = true;
    }
  }
}

/// Two objects cannot be written at once, and new code may not run with a function's old entry
/// point or variables. So the functions go by way of a copy of the package.
void rollout::update_with_package(step& code, const std::vector<step*>& functions) {
  const auto copy_key = copy_of(key_of(code.object));
  const auto node = node_.in(copy_key.ns);
  auto copy = code.object;
  object_at(copy, {"metadata"})["name"] = copy_key.name;
  write(kind::package, copy);
  await_effects();
  try {
    if (has_failed(node.get(kind::package, copy_key.name))) // In an earlier, interrupted run.
      request_build(node, copy_key.name);
    object_at(code.object, {"spec"})["deployment"] =
        value_at(await_build(node, copy_key.name), {"spec", "deployment"});
  } catch (const error&) {
    if (!in_use(node).contains({kind::package, copy_key.name}))
      remove(kind::package, copy_key);
    throw;
  }

  for (const auto* function : functions) {
    auto detour = function->object;
    object_at(detour, {"spec", "package", "packageref"})["name"] = copy_key.name;
    write(kind::function, detour);
  }
  await_effects();
  write(kind::package, code.object);
  await_effects();
}

void rollout::update_functions(step& code, const std::vector<step*>& functions) {
  const auto is_joint = changes_spec(code);
  try {
    if (is_joint)
      update_with_package(code, functions);
    else if (has_archive(code.object, "source"))
      await_build(node_.in(key_of(code.object).ns), name_of(code.object));
    for (const auto* function : functions)
      write(kind::function, function->object);
  } catch (const error& problem) {
    if (problem.code() != errc::load_failed)
      throw;
    std::vector<std::string> names;
    for (auto* function : functions) {
      names.push_back(name_of(function->object));
      function->does = action::keep;
    }
    if (is_joint)
      code.does = action::keep;
    problems_.push_back(problem.what() + ("; left as it was: " + join(names, ", ")));
  }
}

/// The existing functions that are about to change, or whose last change is not live.
std::vector<std::pair<const rollout::step*, release_watch>> rollout::watch_releases() {
  std::set<object_key> changed_packages;
  for (const auto& one : steps_)
    if (one.what == kind::package && one.does != action::keep)
      changed_packages.insert(key_of(one.object));
  std::vector<std::pair<const step*, release_watch>> releases;
  for (const auto& one : steps_) {
    if (one.what != kind::function || one.does == action::create || one.does == action::remove)
      continue;
    const json::value stored = *existing(one.what, key_of(one.object));
    if (one.does == action::update || changed_packages.contains(package_of(one.object)) ||
        text_at(condition_of(stored, "Released"), {"status"}) != "True")
      releases.emplace_back(&one,
                            release_watch{node_.in(key_of(one.object).ns), stored.as_object()});
  }
  return releases;
}

void rollout::await_release(const step& function, const release_watch& release,
                            const interruption& check) {
  const auto* code = existing(kind::package, package_of(function.object));
  try {
    // A function that has never had code has nothing to keep serving.
    if (code != nullptr && has_archive(*code, "source") && has_archive(*code, "deployment"))
      await_build(node_.in(key_of(*code).ns), name_of(*code), check);
    release.await(check);
  } catch (const error& problem) {
    if (problem.code() != errc::load_failed)
      throw;
    if (std::ranges::none_of(
            problems_, [&](const std::string& known) { return known.starts_with(problem.what()); }))
      problems_.emplace_back(problem.what());
  }
}

/// Waits for a function's first build before anything is deleted, and for its load too before a
/// trigger moves to it.
void rollout::await_new_functions() {
  const auto has_removals = std::any_of(steps_.begin(), steps_.end(),
                                        [](const step& one) { return one.does == action::remove; });
  std::map<object_key, std::vector<step*>> callers; // By function.
  for (auto& one : steps_)
    if (info_of(one.what).role == kind_role::trigger && one.does == action::update)
      for (const auto& [field, name] : functions_named(one.what, one.object))
        callers[{key_of(one.object).ns, name}].push_back(&one);

  for (const auto& one : steps_) {
    const auto key = key_of(one.object);
    if (one.what != kind::function || one.does == action::remove ||
        !(has_removals || callers.contains(key)))
      continue;
    const auto* code = existing(kind::package, package_of(one.object));
    try {
      if (code != nullptr && has_archive(*code, "source") && !has_archive(*code, "deployment"))
        await_build(node_.in(key.ns), name_of(*code));
      if (one.does == action::create && callers.contains(key))
        await_load(node_.in(key.ns), key.name, "function '" + key.name + "'");
    } catch (const error& problem) {
      if (problem.code() != errc::load_failed)
        throw;
      for (auto* trigger : callers[key])
        trigger->does = action::keep;
      problems_.push_back(problem.what() +
                          ("; no trigger was moved to " + key.name + ", and nothing was deleted"));
    }
  }
}

std::vector<std::string> rollout::carry_out(const interruption& check) {
  const auto releases = watch_releases();
  std::map<object_key, step*> packages;
  for (auto& one : steps_)
    if (one.what == kind::package && one.does != action::remove)
      packages[key_of(one.object)] = &one;
  std::map<object_key, std::vector<step*>> changing_users; // By package.
  std::set<const step*> deferred;
  for (auto& one : steps_) {
    const auto code = packages.find(package_of(one.object));
    if (one.what != kind::function || code == packages.end() || !changes_spec(one))
      continue;
    changing_users[code->first].push_back(&one);
    deferred.insert(&one);
    if (changes_spec(*code->second))
      deferred.insert(code->second);
  }

  for (const auto what : {kind::secret, kind::config_map, kind::environment, kind::package,
                          kind::version, kind::function})
    write_all(what, deferred);
  if (retries_builds_)
    request_retries();
  for (const auto& [key, users] : changing_users)
    update_functions(*packages.at(key), users);
  await_effects();
  for (const auto& [function, release] : releases)
    await_release(*function, release, check);
  await_new_functions();
  write_all(kind::alias);
  for (const auto& info : all_kinds())
    if (info.role == kind_role::trigger)
      write_all(info.id);

  // Delete nothing after a failure: objects that were not updated may need the old ones.
  if (!problems_.empty()) {
    std::erase_if(steps_, [](const step& one) { return one.does == action::remove; });
    return problems_;
  }
  remove_all();
  for (const auto& [key, code] : packages)
    if (existing(kind::package, copy_of(key)) != nullptr)
      remove(kind::package, copy_of(key));
  return {};
}

void rollout::refuse_to_remove_state() const {
  for (const auto& one : steps_)
    if (one.what == kind::function && one.does == action::remove)
      refuse_if_it_has_state(node_.in(key_of(one.object).ns), one.object);
}

void rollout::remove_all() {
  std::map<std::string, std::map<std::pair<kind, std::string>, std::string>> used; // By namespace.
  for (const auto& info : std::views::reverse(all_kinds())) {
    for (auto& one : steps_) {
      const auto key = key_of(one.object);
      if (one.what != info.id || one.does != action::remove)
        continue;
      if (info.role == kind_role::part && !used.contains(key.ns))
        used[key.ns] = in_use(node_.in(key.ns));
      if (info.role != kind_role::part || !used[key.ns].contains({one.what, key.name})) {
        remove(one.what, key);
        continue;
      }
      warn(noun_of(one.what) + " '" + key.name + "' stays, since function '" +
           used[key.ns].at({one.what, key.name}) + "' uses it");
      one.does = action::keep;
    }
  }
}

void rollout::remove(kind what, const object_key& key) const {
  try {
    node_.in(key.ns).remove(what, key.name);
  } catch (const error& problem) {
    if (problem.code() != errc::not_found)
      throw;
  }
}

bool rollout::report(bool is_dry_run) const {
  constexpr std::array verbs{"", "created", "updated", "deleted"};
  std::map<std::pair<kind, action>, std::vector<std::string>> names;
  for (const auto& one : steps_)
    if (one.does != action::keep)
      names[{one.what, one.does}].push_back(name_of(one.object));
  for (const auto& [group, members] : names)
    say(std::to_string(members.size()) + ' ' + noun_of(group.first) +
        (members.size() > 1 ? "s " : " ") + (is_dry_run ? "would be " : "") +
        verbs.at(static_cast<std::size_t>(group.second)) + ": " + join(members, ", "));
  return !names.empty() || has_retried_;
}

} // namespace troupe::cli
