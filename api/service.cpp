#include "api/service.hpp"

#include "net/blocking/client.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <array>

namespace troupe::api {

namespace {

constexpr duration linked_request_limit = 1min;
constexpr std::size_t max_linked_response_bytes = 256U << 20U;

admin_response refusal_for(const admin_request& request, const std::string& why) {
  return {request.id, 503, json::serialize(status_for(error{errc::unavailable, why}))};
}

void dispatch_request(const context& api, request& call) {
  const auto& path = call.segments();
  const auto first = path.empty() ? "" : path.front();
  if (path == std::vector<std::string>{"v1", "console-session"})
    return serve_session(api, call);
  if (!api.config.has_api_role && (first == "apis" || first == "api" || first == "v1"))
    throw error{errc::not_found, "only a node with the api role serves this; see 'troupe nodes'"};
  if (first == "apis" || first == "api")
    serve_resources(api, call);
  else if (path == std::vector<std::string>{"v1", "archive"})
    serve_archives(api, call);
  else if (first == "admin")
    serve_admin(api, call);
  else if (first == "metrics" && path.size() == 1)
    serve_metrics(api, call);
  else if (first == "console" || path.empty())
    serve_console(call);
  else
    call.refuse_path();
}

void serve_connection(const context& api, net::file_descriptor socket) {
  net::http_stream stream{std::move(socket), net::http_parser::direction::requests};
  request call{stream};
  try {
    call.read_head();
    dispatch_request(api, call);
  } catch (const std::exception& thrown) {
    const auto status = status_for(thrown);
    const auto code = static_cast<int>(number_at(status, {"code"}));
    if (code == 500)
      spdlog::error("API request failed: {}", thrown.what());
    // Otherwise the missing end of the body tells the client.
    if (!call.has_begun())
      call.respond(code, json::serialize(status));
  }
}

} // namespace

net::file_descriptor service::open() {
  std::array<int, 2> ends{};
  if (requests_.running() >= max_open_requests ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return {};
  net::file_descriptor front{ends[0]};
  requests_.run([this, back = std::make_shared<net::file_descriptor>(ends[1])] {
    try {
      serve_connection(context_, std::move(*back));
    } catch (const std::exception& thrown) {
      spdlog::debug("an API client left: {}", thrown.what());
    }
  });
  return front;
}

void service::serve(const admin_request& request, const std::function<void(admin_response)>& then) {
  const auto socket = std::make_shared<net::file_descriptor>(open());
  if (!*socket)
    return then(refusal_for(request, "the API has too many open requests"));
  requests_.run([socket, request, then] {
    try {
      auto response =
          net::send_request(std::make_unique<net::socket_stream>(
                                std::move(*socket), steady_clock::now() + linked_request_limit),
                            "localhost", {request.method, request.target});
      auto body = response.read_body(max_linked_response_bytes);
      then({request.id, response.head().status, std::move(body)});
    } catch (const std::exception& thrown) {
      then(refusal_for(request, thrown.what()));
    }
  });
}

void service_door::open_to(service* target) {
  const std::scoped_lock lock{mutex_};
  target_ = target;
}

void service_door::serve(const admin_request& request,
                         const std::function<void(admin_response)>& then) {
  const std::scoped_lock lock{mutex_};
  try {
    if (target_ == nullptr)
      throw error{errc::unavailable, "the node is starting or stopping"};
    target_->serve(request, then);
  } catch (const std::exception& thrown) {
    then(refusal_for(request, thrown.what()));
  }
}

} // namespace troupe::api
