#pragma once

#include "cli/target.hpp"

namespace troupe::cli {

/// The old flag for one kind's namespace, such as `fnNamespace,fns`.
[[nodiscard]] flags old_namespace_flag(const char* names);

class spec_writer;

/// The management API of the node or cluster that the flags name. A refusal is thrown with its own
/// message. With `--spec` or `--dry`, the spec folder stands in for it.
class client {
public:
  explicit client(const arguments& args);

  [[nodiscard]] client in(std::string ns) const;

  /// Null unless it writes specs. Its namespace is then empty, unless one was given.
  [[nodiscard]] spec_writer* specs() const { return specs_.get(); }

  [[nodiscard]] const std::string& ns() const { return ns_; }
  [[nodiscard]] platform where() const { return target_->where(); }
  [[nodiscard]] target& chosen_target() const { return *target_; }

  /// To Kubernetes or the node, whichever serves that path. The response may have any status.
  [[nodiscard]] net::http_stream send(net::client_request request, time_point deadline) const;

  /// Prints the response's warnings, and throws unless it is a success.
  [[nodiscard]] net::http_stream open(net::client_request request,
                                      time_point deadline = never) const;

  [[nodiscard]] json::value fetch(net::client_request request, duration patience = 2min) const;

  /// Of the current namespace, or of all.
  [[nodiscard]] std::string path_of(kind what, bool all_namespaces = false) const;

  [[nodiscard]] json::object get(kind what, const std::string& name) const;
  [[nodiscard]] std::optional<json::object> find(kind what, const std::string& name) const;
  [[nodiscard]] json::array list(kind what, bool all_namespaces = false,
                                 const std::string& label_selector = {}) const;
  /// Of all namespaces, or of the current one if we may see no more.
  [[nodiscard]] json::array list_visible(kind what) const;

  /// An object that has only its name, ready to be filled and created.
  [[nodiscard]] json::object draft(kind what, const std::string& name) const;

  /// Throws what `create` would, and changes nothing.
  void check(kind what, const json::object& object) const;
  json::object create(kind what, const json::object& object) const; // NOLINT(*-nodiscard)

  /// Gets, changes and puts, again if somebody wrote in between.
  json::object update(kind what, const std::string& name, // NOLINT(*-nodiscard)
                      const std::function<void(json::object&)>& change, bool dry_run = false) const;

  void remove(kind what, const std::string& name) const;

  /// Creates or replaces, as the object has a version or not. On a cluster it does not wait.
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
};

/// Calls `visit` with each line of a body of JSON lines, until that returns false.
void for_each_line(net::http_stream& response,
                   const std::function<bool(const json::value&)>& visit);

[[nodiscard]] std::string name_of(const json::value& object);
[[nodiscard]] std::string name_of(const json::object& object);
[[nodiscard]] object_key key_of(const json::object& object);

/// The one that the flags or the variable name. Empty if none does.
[[nodiscard]] std::string given_namespace(const arguments& args);

} // namespace troupe::cli
