#include "k8s/client/api_client.hpp"

#include "base/back_off.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "k8s/client/credentials.hpp"

#include <fmt/core.h>
#include <thread>

namespace troupe::k8s {

namespace {

constexpr duration answer_limit = 30s;

constexpr int max_attempts = 10;
constexpr duration max_retry_after = 1min;

errc code_of(int status, std::string_view reason, std::string_view message) {
  switch (status) {
  case 401:
  case 403:
    return errc::forbidden;
  case 404:
    return errc::not_found;
  case 409:
    return reason == "AlreadyExists" ? errc::already_exists : errc::conflict;
  case 410:
    return errc::history_expired;
  case 413:
    return errc::too_large;
  default:
    // Our position is ahead of the server's, as after etcd was restored from a backup.
    if (message.find("Too large resource version") != std::string_view::npos)
      return errc::history_expired;
    // Server-side apply calls an unknown field or a wrong type an internal error.
    if (message.starts_with("failed to create typed patch object"))
      return errc::bad_request;
    return status == 429 || status >= 500 ? errc::unavailable : errc::bad_request;
  }
}

/// How long to wait before repeating the request. Nothing if the server asks for no repeat.
std::optional<duration> retry_after(const net::message_head& response, back_off& pauses) {
  const auto seconds = parse_integer<std::uint16_t>(response.find("Retry-After"));
  if (seconds && (response.status == 429 || response.status == 503))
    return std::min<duration>(std::chrono::seconds{*seconds}, max_retry_after);
  return response.status == 429 ? std::optional{pauses.next()} : std::nullopt;
}

} // namespace

struct api_client::shared {
  explicit shared(cluster_config config)
      : server{config.server}, url{server}, keys{std::move(config)} {}

  void authorize(net::client_request& request, const identity& who) const {
    if (url.is_tls && !who.token.empty())
      request.headers.emplace_back("Authorization", "Bearer " + who.token);
  }

  net::http_response exchange(net::client_request request, const net::wait_limit& limit) {
    const auto who = keys.current();
    authorize(request, who);
    try {
      return who.client.send(std::move(request), limit);
    } catch (const error& problem) {
      throw error{problem.code() == errc::worker_lost ? errc::unavailable : problem.code(),
                  fmt::format("cannot reach Kubernetes at {}: {}", server, problem.what())};
    }
  }

  const std::string server;
  const server_url url;
  credentials keys;
};

api_client::api_client(cluster_config config)
    : shared_{std::make_shared<shared>(std::move(config))} {}

api_client api_client::until(std::shared_ptr<const stop_flag> stop) const {
  auto copy = *this;
  copy.stop_ = std::move(stop);
  return copy;
}

api_client api_client::only_while(std::function<bool()> holds_role) const {
  auto copy = *this;
  copy.holds_role_ = std::move(holds_role);
  return copy;
}

void api_client::require_role() const {
  if (holds_role_ && !holds_role_())
    throw error{errc::unavailable, "this node no longer holds the role"};
}

const std::string& api_client::server() const {
  return shared_->server;
}

std::string api_client::authority() const {
  return shared_->url.authority();
}

net::http_response api_client::send(net::client_request request, time_point deadline) const {
  if (std::none_of(request.headers.begin(), request.headers.end(),
                   [](const auto& header) { return header.first == "Accept"; }))
    request.headers.emplace_back("Accept", "application/json, */*");
  back_off pauses;
  for (int attempt = 1;; ++attempt) {
    if (request.method != "GET")
      require_role();
    auto response = shared_->exchange(request, limit(deadline));
    if (response.head().status == 401 && attempt == 1 && shared_->keys.refused())
      continue;
    const auto wait = retry_after(response.head(), pauses);
    if (!wait || attempt == max_attempts || steady_clock::now() + *wait >= deadline ||
        !pause(*wait))
      return response;
  }
}

net::http_response api_client::open(net::client_request request, time_point deadline) const {
  auto response = send(std::move(request), deadline);
  if (const auto status = response.head().status; status >= 300)
    throw refusal_of(status, response.read_body(max_response_bytes));
  return response;
}

std::string api_client::fetch(net::client_request request) const {
  return open(std::move(request), steady_clock::now() + answer_limit).read_body(max_response_bytes);
}

std::unique_ptr<net::byte_stream> api_client::connect_for(net::client_request& request,
                                                          time_point deadline) const {
  const auto who = shared_->keys.current();
  shared_->authorize(request, who);
  request.target.insert(0, shared_->url.path);
  return who.client.connect(limit(deadline));
}

bool api_client::pause(duration length) const {
  if (stop_)
    return !stop_->is_raised(length);
  std::this_thread::sleep_for(length);
  return true;
}

void api_client::persist(const std::function<void()>& work) const {
  int refusals = 0;
  for (back_off pauses;;) {
    try {
      return work();
    } catch (const error& problem) {
      const auto may_pass = problem.code() == errc::unavailable ||
                            (problem.code() == errc::forbidden && ++refusals <= tolerated_refusals);
      if (!may_pass || !pause(pauses.next()))
        throw;
    }
  }
}

net::client_request with_json(std::string method, std::string target, std::string body) {
  return {std::move(method),
          std::move(target),
          {{"Content-Type", "application/json"}},
          std::move(body)};
}

net::client_request patch(patch_type type, std::string target, const json::value& body) {
  constexpr std::array media_types{"application/merge-patch+json", "application/json-patch+json",
                                   "application/apply-patch+yaml"};
  if (type == patch_type::apply)
    target += "?fieldManager=troupe&force=true";
  return {"PATCH",
          std::move(target),
          {{"Content-Type", media_types.at(static_cast<std::size_t>(type))}},
          json::serialize(body)};
}

error refusal_of(int status, std::string_view body) {
  const auto object = json_or_null(body);
  auto message = text_at(object, {"message"});
  if (status == 401)
    message = "Kubernetes refuses the credentials; they may have expired";
  else if (message.empty())
    message = "Kubernetes answered " + std::to_string(status) + ": " +
              valid_utf8(trim(body.substr(0, 200)));
  return {code_of(status, text_at(object, {"reason"}), message), message};
}

} // namespace troupe::k8s
