#pragma once

#include "api/context.hpp"
#include "api/pruner.hpp"
#include "net/blocking/task_group.hpp"

namespace troupe::api {

/// The management API. The admin listener proxies to it as to any backend, and so spares it tokens,
/// keep-alive, slow clients and HTTP/1.0. Each request has a thread, and may simply block.
class service {
public:
  /// Watches and followed logs count.
  static constexpr std::ptrdiff_t max_open_requests = 512;

  service(api_config config, node_client node) : context_{std::move(config), std::move(node)} {}

  /// A connection for one request. Empty if too many are open.
  [[nodiscard]] net::file_descriptor open();

  /// Answers a request from another node, on another thread.
  void serve(const admin_request& request, const std::function<void(admin_response)>& then);

  /// Ends watches and followed logs, which would otherwise hold up a shutdown.
  void end_streams() { context_.stopping = true; }

private:
  context context_;
  pruner pruner_{context_};
  net::task_group requests_;
};

/// Lets actors, which begin before the service and end after it, pass requests to it.
class service_door {
public:
  /// Null closes it.
  void open_to(service* target);
  void serve(const admin_request& request, const std::function<void(admin_response)>& then);

private:
  std::mutex mutex_;
  service* target_ = nullptr;
};

} // namespace troupe::api
