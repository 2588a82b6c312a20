#pragma once

#include "dispatch/function_meter.hpp"
#include "dispatch/traffic_meter.hpp"
#include "net/proxy/exchange.hpp"

namespace troupe::net {

/// Follows one call, and at its end tells the meters. One object serves many calls in turn.
class call_record {
public:
  call_record(dispatch::traffic_meter& traffic, const exchange& client)
      : traffic_{traffic}, client_{client} {}

  /// The meter must last until `end`.
  void begin(dispatch::function_meter& meter, std::string_view route, time_point now);

  void joined_queue(time_point now) { queued_at_ = now; }
  void left_queue(time_point now);
  void answered(time_point now) { answered_at_ = std::min(answered_at_, now); }
  void failed(call_error what, std::string_view detail);

  /// Does nothing unless a call has begun.
  void end(std::string_view worker, time_point now);

private:
  [[nodiscard]] dispatch::failed_call failure(const dispatch::call_outcome& outcome) const;

  dispatch::traffic_meter& traffic_;
  const exchange& client_;
  dispatch::function_meter* meter_ = nullptr;
  std::size_t series_ = 0;
  time_point began_;
  time_point queued_at_ = never;
  time_point answered_at_ = never;
  std::optional<duration> waited_;
  std::optional<call_error> error_;
  std::string cause_;
};

} // namespace troupe::net
