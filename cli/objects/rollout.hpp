#pragma once

#include "cli/client.hpp"
#include "cli/objects/releases.hpp"

#include <map>
#include <set>

namespace troupe::cli {

/// Brings a set of objects into an installation: first all are compared and checked, and only then
/// is any written. What is equal already is left alone.
class rollout {
public:
  enum class action : std::uint8_t { keep, create, update, remove };

  struct step {
    action does;
    kind what;
    json::object object;
  };

  explicit rollout(client node) : node_{std::move(node)} {}

  /// Null if there is none.
  [[nodiscard]] const json::object* existing(kind what, const object_key& key);

  /// Throws what writing the object would.
  [[nodiscard]] step compare(kind what, json::object wanted);

  void add(step next) { steps_.push_back(std::move(next)); }
  [[nodiscard]] const std::vector<step>& steps() const { return steps_; }

  /// Throws if a step would remove a function that has state.
  void refuse_to_remove_state() const;

  /// Writes each object after those that it refers to, and deletes in the opposite order. A serving
  /// trigger is moved, and anything deleted, only once the new code has loaded. Returns why any
  /// objects were left unchanged.
  [[nodiscard]] std::vector<std::string> carry_out(const interruption& check = {});

  /// Makes `carry_out` build unchanged sources again that failed, or whose build was replaced.
  void retry_failed_builds() { retries_builds_ = true; }

  /// Makes each new route count as older than those that were added after it.
  void keep_order_of_routes() { keeps_order_ = true; }

  /// Prints a line for each kind and action. Returns false if there is nothing to tell.
  bool report(bool is_dry_run) const; // NOLINT(*-nodiscard)

private:
  void write_all(kind what, const std::set<const step*>& except = {});
  void write(kind what, const json::object& object);
  void wait_for_next_second(const json::object& route);
  void await_effects();
  [[nodiscard]] bool changes_spec(const step& one);
  void request_retries();
  void update_functions(step& code, const std::vector<step*>& functions);
  void update_with_package(step& code, const std::vector<step*>& functions);
  [[nodiscard]] std::vector<std::pair<const step*, release_watch>> watch_releases();
  void await_release(const step& function, const release_watch& release, const interruption& check);
  void await_new_functions();
  void remove_all();
  void remove(kind what, const object_key& key) const;

  client node_;
  std::vector<step> steps_;
  std::vector<std::string> problems_;
  bool retries_builds_ = false;
  bool has_retried_ = false;
  bool keeps_order_ = false;
  std::map<std::string, object_key> last_routes_; ///< By `tie_group_of`, since the last pause.
  std::map<std::pair<kind, object_key>, json::object> existing_;
  std::set<std::pair<kind, object_key>> looked_up_; ///< An empty name is a whole namespace.
  std::map<std::pair<kind, std::string>, json::object> last_written_; ///< By namespace.
};

} // namespace troupe::cli
