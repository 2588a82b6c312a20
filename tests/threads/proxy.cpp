#define CAF_SUITE proxy

#include "base/files.hpp"
#include "base/task_group.hpp"
#include "net/blocking/client.hpp"
#include "net/blocking/http_stream.hpp"
#include "net/io/sockets.hpp"
#include "net/proxy/access_log.hpp"
#include "net/proxy/authenticator.hpp"
#include "net/proxy/server.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

#include <sys/socket.h>

#include <future>

using namespace troupe;
using namespace troupe::net;

namespace {

constexpr int callers = 6;
constexpr int calls_each = 150;

file_descriptor listen_on_loopback() {
  return listen_on(resolve("127.0.0.1:0").front());
}

/// Answers each request with its body.
void echo(file_descriptor socket) {
  try {
    for (http_stream stream{std::move(socket)};;) {
      stream.read_head();
      const auto body = stream.read_body(1U << 20U);
      stream.write("HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) +
                   "\r\n\r\n" + body);
    }
  } catch (const error&) { // The router has closed the connection.
  }
}

/// A server on three threads, with a thread in the place of each actor that shares memory with it.
class busy_node {
public:
  explicit busy_node(io_backend backend) {
    publish_routes();
    auto listener = listen_on_loopback();
    admin_ = local_endpoint(listener.get());
    std::vector<listening_socket> listeners;
    listeners.push_back({listener_kind::admin, std::move(listener)});
    server_.emplace(server_config{.router = {},
                                  .clients = {},
                                  .meters = meters_,
                                  .admin_token = "token",
                                  .routes = routes_,
                                  .open_api = {},
                                  .gate = gate_,
                                  .requests_log = std::make_shared<access_log>("/dev/null"),
                                  .backend = backend},
                    std::move(listeners));
    keep_doing([this] { accept_for_worker(); });
    keep_doing([this] { publish_routes(); });
    keep_doing([this] { replace_lease(); });
    keep_doing([this] { (void)counted_calls(); });
  }

  [[nodiscard]] std::string call_over_http(const std::string& body) const {
    return send("/fission-function/f", body).read_body(1U << 20U);
  }

  [[nodiscard]] std::string call_as_trigger(call_id id, const std::string& body) {
    const auto answer = std::make_shared<std::promise<std::string>>();
    auto awaited = answer->get_future();
    function_call wanted;
    wanted.id = id;
    wanted.target = {{"default", "f"}};
    wanted.method = "POST";
    wanted.path = "/";
    wanted.body = body;
    wanted.wants_answer = true;
    server_->place_call(wanted,
                        [answer](const call_result& result) { answer->set_value(result.body); });
    return awaited.get();
  }

  [[nodiscard]] bool is_refused_login() const {
    return send("/login", R"({"username": "me", "password": "wrong"})").head().status >= 400;
  }

  /// By the function's meter, and by those of the threads.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> counted_calls() const {
    std::pair<std::uint64_t, std::uint64_t> counts;
    board_->meter().read(
        [&](const dispatch::function_figures& figures) { counts.first = figures.calls; });
    for (const auto& meter : *meters_)
      counts.second += meter.read().calls;
    return counts;
  }

private:
  [[nodiscard]] http_response send(const std::string& path, const std::string& body) const {
    return http_client{admin_}.send({"POST", path, {{"Authorization", "Bearer token"}}, body},
                                    steady_clock::now() + 1min);
  }

  void keep_doing(std::function<void()> step) {
    actors_.emplace_back([step = std::move(step)](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms))
        step();
    });
  }

  void accept_for_worker() {
    while (auto socket = file_descriptor{accept4(worker_.get(), nullptr, nullptr, SOCK_NONBLOCK)})
      connections_.run([held = std::make_shared<file_descriptor>(std::move(socket))] {
        echo(std::move(*held));
      });
  }

  void publish_routes() {
    board_->set_function(function_);
    dispatch::route_table table;
    table.set_board({function_->meta().key}, board_);
    routes_->store(std::move(table));
  }

  /// With fewer slots than callers, so that slots pass from one I/O thread to another.
  void replace_lease() {
    const auto now = steady_clock::now();
    if (++turns_ % 20 == 1) {
      board_->post({turns_, "worker", function_->revision, local_endpoint(worker_.get()), 2}, now);
      (void)board_->withdraw(turns_ - 20);
    }
    (void)board_->collect();
    (void)board_->summarize_queue(now, 1ms);
    board_->watch_queue();
  }

  function_ptr function_ = test::make_function(R"("requestsPerPod": 2)");
  dispatch::board_ptr board_ = std::make_shared<dispatch::slot_board>(function_);
  std::shared_ptr<dispatch::published<dispatch::route_table>> routes_ =
      std::make_shared<dispatch::published<dispatch::route_table>>();
  std::shared_ptr<std::vector<dispatch::traffic_meter>> meters_ =
      std::make_shared<std::vector<dispatch::traffic_meter>>(3);
  std::shared_ptr<authenticator> gate_ = std::make_shared<authenticator>(
      auth_settings{"me", "right", "a key of sixteen bytes", "/login", 1min, "us"});
  file_descriptor worker_ = listen_on_loopback();
  lease_id turns_ = 0;
  endpoint admin_;
  task_group connections_;
  std::optional<server> server_;
  std::vector<std::jthread> actors_;
};

void check_under_load(io_backend backend) {
  busy_node node{backend};
  std::vector<std::future<int>> right_answers;
  right_answers.reserve(callers);
  for (int caller = 0; caller < callers; ++caller)
    right_answers.push_back(std::async(std::launch::async, [&node, caller] {
      int right = 0;
      for (int i = 0; i < calls_each; ++i) {
        const auto id = caller * calls_each + i;
        const auto body = std::to_string(id) + std::string(i % 50 == 0 ? 300'000 : 0, '.');
        right += (i % 3 == 0 ? node.call_as_trigger(static_cast<call_id>(id), body)
                             : node.call_over_http(body)) == body
                     ? 1
                     : 0;
      }
      return node.is_refused_login() ? right : 0;
    }));
  for (auto& right : right_answers)
    CAF_CHECK_EQUAL(right.get(), calls_each);
  const auto [by_function, by_threads] = node.counted_calls();
  CAF_CHECK_EQUAL(by_function, static_cast<std::uint64_t>(callers * calls_each));
  CAF_CHECK_EQUAL(by_threads, by_function);
}

} // namespace

CAF_TEST(callers_get_their_own_answers_with_epoll) {
  check_under_load(io_backend::epoll);
}

CAF_TEST(callers_get_their_own_answers_with_the_best_backend) {
  check_under_load(best_io_backend());
}

// Run by itself, it shows that the sanitizer is at work.
CAF_TEST(planted) {
  int unguarded = 0;
  {
    const std::jthread other{[&] { ++unguarded; }};
    ++unguarded;
  }
  CAF_CHECK(unguarded > 0);
}
