#include "api/service.hpp"

#include "api/admin/problems.hpp"
#include "api/other_nodes.hpp"
#include "net/blocking/http_stream.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "api/rights.hpp"
#include <array>

namespace troupe::api {

namespace {

void dispatch_request(const context& api, request& call) {
  if (call.who().is == net::api_caller::type::mcp_client)
    return serve_mcp(api, call);
  check_rights(call);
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
  else if (first == "admin" || (first == "v1" && path.size() > 1 && path[1] == "async"))
    serve_admin(api, call);
  else if (first == "metrics" && path.size() == 1)
    serve_metrics(api, call);
  else if (first == "readyz" && path.size() == 1)
    serve_readiness(api, call);
  else if (first == "console" || path.empty())
    serve_console(call);
  else
    call.refuse_path();
}

void serve_request(const context& api, request& call) {
  try {
    call.read_head();
    dispatch_request(api, call);
  } catch (const std::exception& thrown) {
    const auto status = status_for(thrown);
    const auto code = static_cast<int>(number_at(status, {"code"}));
    if (code == 500)
      spdlog::error("API request failed: {}", thrown.what());
    // Once the response has begun, only its truncated body can tell the client of the error.
    if (!call.has_begun())
      call.respond(code, json::serialize(status));
  }
}

} // namespace

file_descriptor service::open(net::api_caller who) {
  std::array<int, 2> ends{};
  if (requests_.running() >= max_open_requests ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return {};
  file_descriptor front{ends[0]};
  requests_.run([this, who = std::move(who), back = std::make_shared<file_descriptor>(ends[1])] {
    try {
      net::http_stream stream{std::move(*back)};
      request call{stream, who};
      // A change is logged even if its client has not stayed for the answer.
      const std::unique_ptr<request, void (*)(request*)> logged{
          &call, [](request* ended) { log_change(*ended); }};
      serve_request(context_, call);
    } catch (const std::exception& thrown) {
      spdlog::debug("an API client left: {}", thrown.what());
    }
  });
  return front;
}

void service::answer(const node_query& query, const std::function<void(node_reply)>& then) {
  if (requests_.running() >= max_open_requests)
    return then(failure{errc::unavailable, "the API has too many open requests"});
  try {
    // A plain capture would be const, and CAF's variant cannot be moved from that.
    requests_.run([this, query = query, then] {
      then(reply_to(context_, query));
      if (caf::holds_alternative<drain_node>(query))
        context_.config.drain_node();
    });
  } catch (const std::system_error& thrown) {
    then(failure{errc::unavailable, thrown.what()});
  }
}

} // namespace troupe::api
