#pragma once

#include "dispatch/slot_board.hpp"
#include "dispatch/traffic_meter.hpp"
#include "net/proxy/incoming_call.hpp"

namespace troupe::net {

class tracer;

/// Follows one call, and at its end tells the meters and the tracer. One object serves many calls
/// in turn.
class call_record {
public:
  call_record(dispatch::traffic_meter& traffic, tracer* traces, const incoming_call& client)
      : traffic_{traffic}, traces_{traces}, client_{client} {}

  /// The board must last until `end`.
  void begin(dispatch::slot_board& board, std::string_view route, time_point now);

  void joined_queue(time_point now);
  void left_queue(time_point now);
  void sent(time_point now) { sent_at_ = now; }
  void answered(time_point now) { answered_at_ = std::min(answered_at_, now); }
  void failed(call_error what, std::string_view detail);

  /// Does nothing unless a call has begun.
  void end(std::string_view worker, time_point now);

private:
  [[nodiscard]] dispatch::failed_call failure(const dispatch::call_outcome& outcome) const;
  [[nodiscard]] bool is_traced() const {
    return board_ != nullptr && !client_.trace().header.empty() &&
           client_.trace().onward.is_sampled;
  }
  void add_spans(std::string_view worker, std::string_view error_text, time_point now) const;

  dispatch::traffic_meter& traffic_;
  tracer* traces_; ///< Null if tracing is off.
  const incoming_call& client_;
  dispatch::slot_board* board_ = nullptr;
  std::size_t series_ = 0;
  time_point began_;
  time_point queued_at_ = never;
  time_point sent_at_ = never;
  time_point answered_at_ = never;
  std::optional<duration> waited_;
  std::optional<call_error> error_;
  std::string cause_;
  // Only for a call that is traced.
  std::string route_;
  bool waits_for_first_worker_ = false;
};

} // namespace troupe::net
