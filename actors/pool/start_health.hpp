#pragma once

#include "messages/protocols/launcher.hpp"

#include <map>
#include <optional>

namespace troupe::actors {

/// Decides whether a pool is failing, and why. A failure to start ends with the next ready worker.
/// A crash loop, in which workers become ready and end soon after, ends only once a worker lasts.
class start_health {
public:
  /// Takes over the verdict of an earlier actor of this pool, from the verdict's message.
  void recall(const std::string& message);

  void receive(const worker_ready& event, time_point now);
  void receive(const worker_crashed& event, time_point now);
  void receive(const worker_gone& event) { ready_since_.erase(event.worker); }
  void receive(const start_failed& event);
  void taken(const worker_id& worker);
  void advance(time_point now);

  [[nodiscard]] const std::optional<failure>& trouble() const { return trouble_; }
  /// When `advance` will find that a worker has lasted.
  [[nodiscard]] time_point next_deadline() const;

private:
  std::optional<failure> trouble_;
  std::map<worker_id, time_point> ready_since_;
  /// The pool does not hear of a taken worker's end, so one counts as lasting until the next crash.
  time_point oldest_taken_ = never;
  bool has_been_ready_ = false;

  unsigned crashes_ = 0; ///< In a row. Workers that ran side by side count as one.
  time_point last_crash_;
  duration proving_time_{}; ///< How long a worker must last to end the row.
};

} // namespace troupe::actors
