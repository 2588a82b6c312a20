#include "cli/objects/releases.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/objects/functions.hpp"
#include "cli/output.hpp"

#include <thread>

namespace troupe::cli {

namespace {

/// Outlasts a failover.
constexpr duration outage_limit = 1min;

/// Null, after a warning, for a user who cannot reach a node.
json::value read_release(const client& node, const std::string& name) {
  try {
    return node.fetch({.target = admin_path_of(node, name, "release?wait=true")});
  } catch (const error& problem) {
    warn(std::string{"the change is stored, but not confirmed: "} + problem.what());
    return nullptr;
  }
}

/// Once a release has been seen under way, its outcome must not be guessed.
json::value read_release_again(const client& node, const std::string& name) {
  for (const auto give_up_at = steady_clock::now() + outage_limit;;) {
    try {
      return node.fetch({.target = admin_path_of(node, name, "release?wait=true")});
    } catch (const error& problem) {
      if (problem.code() == errc::not_found || give_up_at < steady_clock::now())
        throw error{problem.code(), "the outcome of the release is unknown: " +
                                        std::string{problem.what()} + "; see 'troupe fn versions'"};
    }
    std::this_thread::sleep_for(1s);
  }
}

void retry(const client& node, const json::value& stored_as) {
  const auto* info = find_kind(&kind_info::name, text_at(stored_as, {"kind"}));
  edit_record(node, info != nullptr ? info->id : kind::version, text_at(stored_as, {"name"}),
              [](release_record& record, json::object&) {
                if (record.state == version_state::failed)
                  record.state = version_state::pending;
              });
}

} // namespace

std::string admin_path_of(const client& node, const std::string& function,
                          const std::string& view) {
  return "/admin/functions/" + percent_encode(node.ns()) + '/' + percent_encode(function) +
         (view.empty() ? "" : '/' + view);
}

release_watch::release_watch(client node, const json::object& stored)
    : node_{std::move(node)}, name_{name_of(stored)} {
  if (const json::value function = stored;
      text_at(condition_of(function, "Released"), {"reason"}) == "LoadFailed")
    failed_before_ = text_at(read_release(node_, name_), {"newest", "name"});
}

void release_watch::await(const interruption& check) const {
  auto to_retry = failed_before_;
  std::string shown;
  auto* read = &read_release;
  for (auto stalled_since = never;; read = &read_release_again) {
    if (check)
      check();
    const auto release = read(node_, name_);
    const auto reason = text_at(release, {"reason"});
    const auto message = text_at(release, {"message"});
    const auto is_under_way = value_at(release, {"isUnderWay"}) == true;
    const auto is_held_back = value_at(release, {"isHeldBack"}) == true;
    if (reason == "Canary" || (is_held_back && reason == "PackageBuildPending") ||
        (is_under_way && value_at(release, {"isLoading"}) == true)) {
      if (std::exchange(shown, message) != message)
        say(name_ + ": " + message);
      stalled_since = never;
      std::this_thread::sleep_for(is_under_way ? 0ms : 250ms);
    } else if (is_under_way) {
      // Only writes are left, which take no time unless something is wrong.
      stalled_since = std::min(stalled_since, steady_clock::now());
      if (stalled_since + outage_limit < steady_clock::now())
        throw error{errc::unavailable,
                    "the version of function '" + name_ + "' cannot be stored; see 'troupe check'"};
    } else if (reason == "LoadFailed" &&
               text_at(release, {"newest", "name"}) == std::exchange(to_retry, {})) {
      retry(node_, value_at(release, {"newest", "storedAs"}));
    } else if (is_held_back) {
      if (reason == "LoadFailed" && message.find("rolled back at weight") == std::string::npos)
        print_last_words(node_, name_, began_);
      throw error{errc::load_failed, "function '" + name_ + "' keeps its old version: " + message};
    } else {
      if (const auto lag = text_at(release, {"unconfirmed"}); !lag.empty())
        warn("the change is stored, but not confirmed: " + lag);
      return;
    }
  }
}

void edit_record(const client& node, kind what, const std::string& name,
                 const std::function<void(release_record&, json::object&)>& change) {
  node.update(what, name, [&](json::object& stored) {
    auto record = release_record::in(stored);
    change(record, stored);
    record.store_in(stored);
  });
}

flags qualifier_flags(const std::string& alias, const std::string& version) {
  return {{alias, takes::text, "An alias of the function, instead of its live version"},
          {version, takes::text, "One of its versions, such as orders-v3"}};
}

std::string full_version_name(const std::string& function, const std::string& given) {
  const auto sequence = parse_integer<std::uint32_t>(given.substr(given.starts_with('v') ? 1 : 0));
  return sequence ? version_name(function, *sequence) : given;
}

std::string chosen_version(const arguments& args, const client& node, const std::string& function) {
  if (args.has("alias") && args.has("version"))
    refuse("give either --alias or --version, not both");
  if (args.has("alias")) {
    auto version =
        text_at(get_alias(node, args.text("alias"), function), {"status", "resolvedVersion"});
    if (version.empty())
      refuse("the alias '" + args.text("alias") + "' is at no version; see 'troupe alias list'");
    return version;
  }
  if (!args.has("version"))
    return {};
  const auto version = node.get(kind::version, full_version_name(function, args.text("version")));
  if (text_at(version, {"spec", "functionName"}) != function)
    refuse(name_of(version) + " is not a version of '" + function + "'");
  return name_of(version);
}

std::optional<json::object> find_alias(const client& node, const std::string& name,
                                       const std::string& function) {
  std::optional<json::object> found;
  for (const auto& alias : node.list(kind::alias)) {
    const auto owner = text_at(alias, {"spec", "functionName"});
    if ((!function.empty() && owner != function) ||
        (name_of(alias) != name && name_of(alias) != std::string{owner}.append(".").append(name)))
      continue;
    if (found)
      refuse("several functions have an alias '" + name + "'; choose one with --function");
    found = alias.as_object();
  }
  return found;
}

json::object get_alias(const client& node, const std::string& name, const std::string& function) {
  auto found = find_alias(node, name, function);
  if (!found)
    throw error{errc::not_found, "there is no alias '" + name + "'" +
                                     (function.empty() ? "" : " of function '" + function + "'")};
  return std::move(*found);
}

flags callee_flags() {
  return qualifier_flags("function-alias", "function-version");
}

std::string callee_of(const json::value& trigger) {
  const auto& reference = value_at(trigger, {"spec", "functionref"});
  return qualified(text_at(reference, {"name"}),
                   text_at(reference, {"alias"}) + text_at(reference, {"version"}));
}

void store_callee(const arguments& args, const client& node, json::object& trigger) {
  if (!args.has("function-alias") && !args.has("function-version"))
    return;
  auto& reference = object_at(trigger, {"spec", "functionref"});
  const auto function = text_at(reference, {"name"});
  const auto alias = args.text("function-alias");
  const auto version = full_version_name(function, args.text("function-version"));
  reference.erase("alias");
  reference.erase("version");
  if (!alias.empty())
    reference["alias"] = alias;
  if (!version.empty())
    reference["version"] = version;
  if (node.specs() != nullptr || function.empty())
    return;
  // A trigger that names neither would serve no call.
  if (!alias.empty())
    (void)get_alias(node, alias, function);
  if (version.empty())
    return;
  if (const auto record = release_record::in(node.get(kind::version, version));
      record.state == version_state::failed)
    refuse(version + " failed: " + record.message + "; see 'troupe fn versions'");
}

} // namespace troupe::cli
