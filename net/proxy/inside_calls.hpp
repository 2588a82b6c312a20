#pragma once

#include "messages/triggers/calls.hpp"
#include "net/proxy/context.hpp"

#include <list>
#include <unordered_map>

namespace troupe::net {

/// Makes the calls of triggers, as a client of its own I/O thread at the far end of a socket pair.
/// So they wait, retry and time out exactly as other calls do.
class inside_calls {
public:
  /// Has the same thread serve that end of a socket.
  using acceptor = std::function<void(file_descriptor, caller)>;

  inside_calls(thread_context& context, acceptor accept);
  inside_calls(const inside_calls&) = delete;
  inside_calls& operator=(const inside_calls&) = delete;
  ~inside_calls();

  void start(const function_call& call, call_service::listener then);
  void withdraw(call_id id);

private:
  class line;

  [[nodiscard]] line& take_line();
  void end(line& used, call_result result, bool is_reusable);
  void close(line& ended);

  thread_context& context_;
  acceptor accept_;
  std::list<line> lines_;
  std::vector<line*> idle_;
  std::unordered_map<call_id, line*> busy_;
};

} // namespace troupe::net
