#pragma once

#include "base/json.hpp"
#include "ledger/views.hpp"

// A ledger's content as lines of JSON, which either back end can take in.
namespace troupe::ledger {

/// Reads the calls and keys of one namespace, or of all, a page per transaction. A call that exists
/// throughout is read once, however it changes meanwhile.
class exporter {
public:
  explicit exporter(std::string ns) : ns_{std::move(ns)} {}

  /// Some lines, or none while it passes over other namespaces.
  [[nodiscard]] std::string next_page(transaction& ledger);
  [[nodiscard]] bool is_done() const { return stage_ == stage::done; }

private:
  enum class stage : std::uint8_t { calls, actors, keys, keyspaces, done };

  [[nodiscard]] bool covers(const std::string& ns) const { return ns_.empty() || ns == ns_; }
  [[nodiscard]] std::string next_calls(transaction& ledger);
  [[nodiscard]] std::string next_actors(transaction& ledger);
  [[nodiscard]] std::string next_keys(transaction& ledger);

  std::string ns_;
  stage stage_ = stage::calls;
  call_serial last_call_ = 0;
  std::uint64_t last_actor_ = 0;
  key_record last_key_;
};

/// Takes in one line, into the namespace `ns` unless that is empty. Returns whether it has added a
/// call or a key; those that exist stay as they are. The lines of actors must come before those of
/// calls, which may run at once.
bool import_line(transaction& ledger, const json::value& line, const std::string& ns);

} // namespace troupe::ledger
