#pragma once

#include "api/context.hpp"
#include "api/history.hpp"
#include "api/pruner.hpp"
#include "base/task_group.hpp"

namespace troupe::api {

/// The management API. The admin listener proxies to it as to any backend, and so spares it tokens,
/// keep-alive, slow clients and HTTP/1.0. Each request has a thread, and may simply block.
class service {
public:
  /// Includes watches and followed logs.
  static constexpr std::ptrdiff_t max_open_requests = 512;

  service(api_config config, node_client node)
      : context_{std::move(config), std::move(node), history_} {}

  /// A connection for one request. Empty if too many are open.
  [[nodiscard]] file_descriptor open(net::api_caller who);

  /// Answers another node or a canary, on another thread.
  void answer(const node_query& query, const std::function<void(node_reply)>& then);

  /// Ends watches and followed logs, which would otherwise hold up a shutdown.
  void end_streams() { context_.stopping = true; }

private:
  context context_;
  history history_{context_};
  pruner pruner_{context_};
  task_group requests_;
};

} // namespace troupe::api
