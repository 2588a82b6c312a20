#pragma once

#include "base/time.hpp"
#include "local/data_dir.hpp"
#include "node/service_manager.hpp"
#include "node/stop_signals.hpp"

#include <map>

// How a process starts the node's next one, and what the two say to each other. The successor gets
// the listeners, the data folder's lock and a note. It answers once it serves, or with why it
// cannot, and is then told when the duty is its own.
namespace troupe::node {

/// How many workers each function has, by its uid.
using warm_list = std::map<std::string, std::size_t>;

/// What a successor is told before it starts.
struct handover_note {
  pid_t first_process = 0;
  warm_list warm = {};
  std::string ledger = {}; ///< Where it is, without a login. Empty for none.
};

/// The successor's side.
class predecessor {
public:
  /// Takes its files out of the list. Nothing if this process is the node's first.
  [[nodiscard]] static std::optional<predecessor> find(std::vector<named_file>& passed);

  [[nodiscard]] file_descriptor take_lock() { return std::move(lock_); }
  [[nodiscard]] const handover_note& note() const { return note_; }

  /// Says that we serve, and blocks until it has stopped doing what only one may do.
  void take_over();
  /// Does nothing after `take_over`.
  void report_failure(std::string_view why) const;

private:
  file_descriptor channel_;
  file_descriptor lock_;
  handover_note note_;
};

/// The predecessor's side.
class successor {
public:
  /// Runs the program that is now at our own path, with our own arguments. Call it on the main
  /// thread, since the successor is killed when the thread of its parent ends.
  successor(const local::data_dir& data, std::vector<named_file> listeners,
            const handover_note& note);
  successor(const successor&) = delete;
  successor& operator=(const successor&) = delete;

  /// Kills it, unless it has been given the duty.
  ~successor();

  [[nodiscard]] pid_t id() const { return id_; }

  /// Throws if it fails or takes too long, or if we are asked to stop.
  void await_serving(stop_signals& signals);
  void give_duty();

private:
  file_descriptor channel_;
  pid_t first_process_;
  pid_t id_ = 0;
  bool has_duty_ = false;
};

} // namespace troupe::node
