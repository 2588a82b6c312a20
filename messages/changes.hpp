#pragma once

#include "resources/versions.hpp"

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

// What the watcher tells the other actors of its node.
namespace troupe {

/// Why a function cannot run, in the terms of its Ready condition.
struct obstacle {
  std::string reason;
  std::string message;
};

struct release;

/// A function together with everything that a worker needs to run it.
struct resolved_function {
  std::shared_ptr<const function> source;
  std::shared_ptr<const environment> env; ///< Made up unless it is pooled. Null if static.
  std::shared_ptr<const package> code;    ///< Null for a container.
  string_map variables;                   ///< To set at the load, in a pooled worker.
  std::vector<std::shared_ptr<const file_set>> secrets;
  std::vector<std::shared_ptr<const file_set>> config_maps;

  /// Changes exactly when running workers must be replaced. Empty if `blocked`.
  std::string revision;
  std::optional<obstacle> blocked;
  version_ptr version; ///< What it runs. Null until the function's first version is stored.
  std::shared_ptr<const release> history; ///< Set in what is called by the function's plain name.
  /// Set in what is called by a version's name, which has the version's uid and workers of its own.
  std::string pinned_from;

  [[nodiscard]] const object_meta& meta() const { return source->meta; }
  [[nodiscard]] bool is_pinned() const { return !pinned_from.empty(); }
  /// The uid of the Function, under which the logs and figures of all its versions are shown.
  [[nodiscard]] const std::string& owner_uid() const {
    return is_pinned() ? pinned_from : meta().uid;
  }
  /// What it is called by.
  [[nodiscard]] object_key key() const {
    return {meta().key.ns, qualified(meta().key.name, is_pinned() ? version->meta.key.name : "")};
  }
  [[nodiscard]] const scaling_policy& scaling() const { return source->spec.scaling; }
  /// What its author calls the code, if that is a single file and the name is known.
  [[nodiscard]] std::string file_name() const {
    const auto& notes = code->meta.annotations;
    const auto name = notes.find(source_name_annotation);
    return name == notes.end() ? "" : name->second;
  }
};

using function_ptr = std::shared_ptr<const resolved_function>;

struct resolved_alias {
  std::shared_ptr<const function_alias> source;
  version_ptr primary = {}; ///< The last one that resolved, while `unresolved` is set.
  version_ptr secondary = {};
  std::optional<obstacle> unresolved = {};
  bool has_drifted = false; ///< The environment's image is no longer that of `primary`.

  [[nodiscard]] std::string reason() const { return unresolved ? unresolved->reason : "Resolved"; }
  [[nodiscard]] const char* drift() const {
    return has_drifted ? "EnvGenerationDrift" : "EnvCurrent";
  }
  [[nodiscard]] bool is_status_current() const {
    return source->spec.reported == reason() + drift() &&
           (!primary || primary->meta.key.name == source->spec.resolved);
  }
};

/// How far the stored function has come on its way to serving calls.
enum class release_phase : std::uint8_t { live, building, storing, loading, canary, failed };

/// One function's versions and aliases, and what has yet to be done about them.
struct release {
  std::shared_ptr<const function> declared; ///< As stored. Null if only its remains are left.
  std::shared_ptr<const package> code;      ///< The package that `declared` names.
  std::shared_ptr<const environment> env;
  std::vector<version_ptr> versions; ///< Oldest first.
  version_ptr live;
  version_ptr last_good; ///< The same, unless that lacks something, such as its secret.
  std::vector<resolved_alias> aliases;
  std::set<std::string> in_use; ///< The versions that a trigger, an alias or a canary names.

  std::optional<object_key> tool_taken_by; ///< The function that holds its tool's name.

  release_phase phase = release_phase::live;
  std::optional<obstacle> why_failed;
  function_ptr candidate;    ///< The newest version, while it loads or is a canary.
  bool shares_ports = false; ///< Old and new workers cannot both listen on a fixed port.

  std::optional<release_record> to_store; ///< For a version that `declared` still lacks.
  std::vector<std::pair<kind, object_meta>> to_remove; ///< In this order.
  std::vector<version_ptr> held_for_runs; ///< They have expired, but a run may still need them.

  [[nodiscard]] bool needs(const version_ptr& version) const {
    return version == live || version == last_good || in_use.contains(version->meta.key.name);
  }

  /// Whether the releaser or the pool manager is about to change it.
  [[nodiscard]] bool is_under_way() const {
    return phase == release_phase::loading || to_store || !to_remove.empty() ||
           std::ranges::any_of(versions,
                               [](auto& one) { return one->spec.record.is_wanted_back; }) ||
           !std::ranges::all_of(aliases, &resolved_alias::is_status_current);
  }
};

/// The targets that share the calls to an alias, or to a function during a canary.
using traffic_split = std::vector<weighted_function>;

/// Names an environment's generic workers. A new runtime makes a new pool.
[[nodiscard]] inline std::string pool_id_of(const environment& env) {
  return env.meta.uid + '/' + env.spec.runtime_digest;
}

template <class T>
struct change {
  object_key key;
  std::shared_ptr<const T> value; ///< Null once deleted.
};

struct changes {
  /// The batch lists everything that exists: whatever else the receiver knows is gone.
  bool complete = false;
  std::vector<change<resolved_function>> functions; ///< And their versions, by qualified names.
  std::map<kind, std::vector<change<resource_base>>> others; ///< No list is empty.
  std::vector<change<traffic_split>> splits = {};
  std::vector<change<release>> releases = {};

  /// `T` must be the resource type of the kind `what`.
  template <class T>
  [[nodiscard]] std::vector<change<T>> of(kind what) const {
    std::vector<change<T>> typed;
    if (const auto found = others.find(what); found != others.end())
      for (const auto& [key, value] : found->second)
        typed.push_back({key, std::static_pointer_cast<const T>(value)});
    return typed;
  }

  [[nodiscard]] std::size_t count(kind what) const {
    return others.contains(what) ? others.at(what).size() : 0;
  }

  [[nodiscard]] bool empty() const {
    return functions.empty() && others.empty() && releases.empty();
  }
};

} // namespace troupe
