#pragma once

#include "messages/calls.hpp"
#include "net/proxy/call.hpp"

namespace troupe::net {

/// A trigger's or the dispatcher's call, or a turn, on an I/O thread. It waits, retries and times
/// out exactly as other calls do.
class trigger_call final : public incoming_call, private io_handler {
public:
  /// `then` is called once, and may destroy this object.
  trigger_call(thread_context& context, function_call wanted, call_service::listener then);

  void start();

  /// Ends the call as `not_sent`, unless a worker has it already.
  void withdraw();

private:
  void begin_response(const message_head& response) override;
  void continue_response(std::string_view bytes) override;
  void end_response(std::string_view trailers) override;
  void fail(const call_failure& why) override;
  void cut_off() override;
  bool refuse_large_response_head() override;
  void wake() override;

  [[nodiscard]] bool is_turn() const { return !wanted_.turn.head_lines.empty(); }
  /// Then the node that has the client logs the call, and words its failure.
  [[nodiscard]] bool is_for_client() const { return !wanted_.turn.identity.empty(); }
  void refuse_answer(std::string why);
  void note_failure(call_error what);

  /// Returns the size of the headers.
  std::size_t fill_head();
  void write_head(std::string_view path);
  void conclude(call_disposition disposition, std::string cause = {});
  void finish(time_point now);

  thread_context& context_;
  function_call wanted_;
  call_service::listener then_;
  std::string target_;
  message_head own_head_;
  call_result result_;
  bool is_answer_cut_ = false;
  wake_timer timer_;
  call backend_;
};

} // namespace troupe::net
