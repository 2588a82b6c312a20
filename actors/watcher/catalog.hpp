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
  explicit catalog(std::string revision_key, platform where = platform::machine,
                   runtime_test is_own_runtime = {})
      : revision_key_{std::move(revision_key)}, platform_{where},
        is_own_runtime_{std::move(is_own_runtime)} {}

  void put(kind what, const stored_object& object);
  void erase(kind what, const object_key& key);

  /// Whatever of that kind is not `put` between these two calls was deleted. An empty namespace
  /// stands for all.
  void begin_listing(kind what, const std::string& ns = {});
  void end_listing(kind what, const std::string& ns = {});

  /// Whether a function that works was changed to use something that we have not heard of.
  [[nodiscard]] bool has_update_ahead_of_its_parts() const;

  /// What changed since the last call.
  [[nodiscard]] changes take_changes();

  /// All there is, as of the last `take_changes`.
  [[nodiscard]] changes everything() const;

  [[nodiscard]] bool contains(kind what, const object_key& key) const {
    return shelf_of(what).objects.contains(key);
  }
  [[nodiscard]] std::size_t count(kind what) const { return shelf_of(what).objects.size(); }

private:
  struct shelf {
    std::map<object_key, std::shared_ptr<const resource_base>> objects;
    std::set<object_key> changed;
    std::set<object_key> unlisted;
  };

  /// The named function, in the key's namespace, refers to that object.
  using dependency = std::tuple<kind, object_key, std::string>;

  [[nodiscard]] shelf& shelf_of(kind what) { return shelves_.at(static_cast<std::size_t>(what)); }
  [[nodiscard]] const shelf& shelf_of(kind what) const {
    return shelves_.at(static_cast<std::size_t>(what));
  }

  template <class T>
  [[nodiscard]] std::shared_ptr<const T> find(kind what, const object_key& key) const;

  template <class T>
  [[nodiscard]] std::vector<change<T>> drain(kind what);

  template <class T>
  [[nodiscard]] std::vector<change<T>> all(kind what) const;

  void replace(kind what, const object_key& key, std::shared_ptr<const resource_base> object);
  [[nodiscard]] std::vector<dependency> dependencies_of(const object_key& function_key) const;
  [[nodiscard]] function_ptr resolve(std::shared_ptr<const function> source) const;

  std::string revision_key_;
  platform platform_;
  runtime_test is_own_runtime_;
  std::array<shelf, all_kinds.size()> shelves_;
  std::set<dependency> dependencies_;
  std::map<object_key, function_ptr> resolved_;
};

} // namespace troupe::actors
