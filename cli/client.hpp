#pragma once

#include "cli/target.hpp"

namespace troupe::cli {

/// Fission's deprecated flag for one kind's namespace, such as `fnNamespace,fns`.
[[nodiscard]] flags old_namespace_flag(const char* names);

class spec_writer;

/// The management API of the node or cluster that the flags name. A refusal is thrown with the
/// server's message. With `--spec` or `--dry`, the spec folder takes the server's place.
class client {
public:
  explicit client(const arguments& args);

  [[nodiscard]] client in(std::string ns) const;

  /// Its writes return once they are stored, and await no effect.
  [[nodiscard]] client without_waiting() const;

  /// Null without `--spec` or `--dry`. With them, `ns()` is empty unless a namespace was given.
  [[nodiscard]] spec_writer* specs() const { return specs_.get(); }

  [[nodiscard]] const std::string& ns() const { return ns_; }
  [[nodiscard]] capabilities can() const { return target_->can(); }
  [[nodiscard]] target& chosen_target() const { return *target_; }

  /// Sends to Kubernetes or the node, whichever serves the path. The response may have any status.
  [[nodiscard]] net::http_response send(net::client_request request, time_point deadline) const;

  /// Prints the response's warnings, and throws unless it is a success.
  [[nodiscard]] net::http_response open(net::client_request request,
                                        time_point deadline = never) const;

  [[nodiscard]] json::value fetch(net::client_request request, duration max_wait = 2min) const;

  /// The path of the kind's collection, in the current namespace or in all.
  [[nodiscard]] std::string path_of(kind what, bool all_namespaces = false) const;

  [[nodiscard]] json::object get(kind what, const std::string& name) const;
  [[nodiscard]] std::optional<json::object> find(kind what, const std::string& name) const;
  [[nodiscard]] json::array list(kind what, bool all_namespaces = false,
                                 const std::string& label_selector = {}) const;
  /// False for versions and aliases if the cluster lacks their CRDs, or the user's role lacks them.
  [[nodiscard]] bool knows(kind what) const;
  /// Lists all namespaces, or only the current one if the user may not list all.
  [[nodiscard]] json::array list_visible(kind what) const;

  /// An object that has only its name, ready to be filled and created.
  [[nodiscard]] json::object draft(kind what, const std::string& name) const;

  /// Throws what `create` would, and changes nothing.
  void check(kind what, const json::object& object) const;
  json::object create(kind what, const json::object& object) const; // NOLINT(*-nodiscard)

  /// Reads the object, applies `change` and writes it back. Starts over after a conflict.
  json::object update(kind what, const std::string& name, // NOLINT(*-nodiscard)
                      const std::function<void(json::object&)>& change, bool dry_run = false) const;

  void remove(kind what, const std::string& name) const;

  /// Replaces if the object has a version, or else creates. On a cluster, awaits no effect.
  json::object send_object(kind what, const json::object& object, // NOLINT(*-nodiscard)
                           bool dry_run = false) const;
  /// Returns once every router has that version, or with "0" knows that the object is gone.
  void await_effect(kind what, const std::string& name, const std::string& version) const;

  [[nodiscard]] std::string path_of(kind what, const std::string& name) const;

private:
  /// On a cluster, this does what a node's own API does before a write.
  void validate(kind what, const json::object& object) const;
  json::object write(kind what, const json::object& object, // NOLINT(*-nodiscard)
                     bool dry_run) const;

  std::shared_ptr<spec_writer> specs_;
  std::shared_ptr<target> target_;
  std::string ns_;
  int verbosity_;
  bool waits_ = true;
};

/// Calls `visit` with each line of a body of JSON lines, until that returns false.
void for_each_line(net::http_response& response,
                   const std::function<bool(const json::value&)>& visit);

[[nodiscard]] std::string name_of(const json::value& object);
[[nodiscard]] std::string name_of(const json::object& object);
[[nodiscard]] object_key key_of(const json::object& object);

/// The namespace that the flags or `FISSION_DEFAULT_NAMESPACE` name. Empty if none does.
[[nodiscard]] std::string given_namespace(const arguments& args);

} // namespace troupe::cli
