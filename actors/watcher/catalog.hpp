#pragma once

#include "messages/changes.hpp"
#include "messages/objects.hpp"

#include <array>
#include <functional>
#include <map>
#include <set>
#include <tuple>

namespace troupe::actors {

/// Whether an environment runs one of our own runtimes, which take variables at their load.
using runtime_test = std::function<bool(const runtime_spec&)>;

/// The node's one cache of resources. It joins each function with what it refers to, and knows
/// which functions a change to anything else touches.
class catalog {
public:
  /// `revision_key` keeps a revision from revealing the secrets that it covers.
  explicit catalog(std::string revision_key, capabilities can = machine_capabilities,
                   runtime_test is_own_runtime = {})
      : revision_key_{std::move(revision_key)}, can_{can},
        is_own_runtime_{std::move(is_own_runtime)} {
    for (const auto& info : all_kinds())
      caches_.try_emplace(info.id);
  }

  void put(kind what, const stored_object& object);
  void erase(kind what, const object_key& key);

  /// An object of the kind that is not `put` between these two calls was deleted. An empty
  /// namespace stands for all.
  void begin_listing(kind what, const std::string& ns = {});
  void end_listing(kind what, const std::string& ns = {});

  /// Whether a function that works was changed to use something that we have not heard of.
  [[nodiscard]] bool has_update_ahead_of_its_parts() const;

  /// Whether a function that the object concerns has a release under way.
  [[nodiscard]] bool is_releasing(kind what, const object_key& key) const;

  /// What changed since the last call.
  [[nodiscard]] changes take_changes();

  /// Every object, as of the last `take_changes`.
  [[nodiscard]] changes everything() const;

  [[nodiscard]] bool contains(kind what, const object_key& key) const {
    return cache_of(what).objects.contains(key);
  }
  [[nodiscard]] std::size_t count(kind what) const { return cache_of(what).objects.size(); }

private:
  struct kind_cache {
    std::map<object_key, std::shared_ptr<const resource_base>> objects;
    std::set<object_key> changed;
    std::set<object_key> unlisted;
  };

  /// The objects that name one function, whether or not it exists.
  struct relatives {
    std::map<std::int64_t, version_ptr> versions;
    std::map<std::string, std::shared_ptr<const function_alias>> aliases;
    std::multiset<std::string> pins; ///< The versions that triggers and canaries name.
  };

  struct resolution {
    std::shared_ptr<const release> history; ///< Null if nothing of the function is left.
    std::vector<function_ptr> targets;      ///< The live version, and the pinned ones.
  };

  /// The named function, in the key's namespace, refers to that object.
  using dependency = std::tuple<kind, object_key, std::string>;

  [[nodiscard]] kind_cache& cache_of(kind what) { return caches_.at(what); }
  [[nodiscard]] const kind_cache& cache_of(kind what) const { return caches_.at(what); }

  template <class T>
  [[nodiscard]] std::shared_ptr<const T> find(kind what, const object_key& key) const {
    const auto& objects = cache_of(what).objects;
    const auto found = objects.find(key);
    return found == objects.end() ? nullptr : std::static_pointer_cast<const T>(found->second);
  }

  void replace(kind what, const object_key& key, std::shared_ptr<const resource_base> object);
  void relate(kind what, const std::shared_ptr<const resource_base>& object, bool is_present);
  void file_tool(const object_key& key, bool is_present);
  template <class Change>
  void change_function(const object_key& key, Change change);
  void publish(const object_key& key, changes& batch);
  [[nodiscard]] std::vector<dependency> dependencies_of(const object_key& function_key) const;
  [[nodiscard]] std::vector<object_key> dependents_of(kind what, const object_key& key) const;

  // In catalog_joins.cpp.
  [[nodiscard]] resolution resolve(const object_key& key) const;
  /// Without `code`, the function's package has it.
  [[nodiscard]] resolved_function join(std::shared_ptr<const function> source,
                                       std::shared_ptr<const package> code) const;
  [[nodiscard]] resolved_function join(const version_ptr& version, function source) const;
  [[nodiscard]] function_ptr pin(const version_ptr& version, const release& history) const;
  /// `versions` are those of an earlier function of that name.
  void plan_removals(const object_key& key, std::vector<version_ptr> versions,
                     release& history) const;

  std::string revision_key_;
  capabilities can_;
  runtime_test is_own_runtime_;
  std::map<kind, kind_cache> caches_;
  std::set<dependency> dependencies_;
  struct tool_claim {
    bool is_chosen; ///< So that no other namespace can take a function's default name.
    std::string created;
    object_key function;

    auto operator<=>(const tool_claim&) const = default;
  };
  /// The claims to each name of a tool, of which the first holds.
  std::map<std::string, std::set<tool_claim>> tools_;
  std::map<object_key, relatives> relatives_;   ///< By function.
  std::map<object_key, function_ptr> resolved_; ///< By the name that is called.
  std::map<object_key, std::shared_ptr<const release>> releases_;
};

} // namespace troupe::actors
