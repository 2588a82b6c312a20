#include "k8s/sidecar/sidecar.hpp"

#include "base/task_group.hpp"
#include "k8s/sidecar/build_workspace.hpp"
#include "k8s/sidecar/claim.hpp"
#include "k8s/sidecar/runtime_port.hpp"
#include "net/auth/request_signature.hpp"
#include "net/blocking/http_stream.hpp"
#include "net/io/sockets.hpp"
#include "workers/own_server.hpp"
#include "workers/runtime_protocol.hpp"

#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>

namespace troupe::k8s {

namespace {

/// The most that a function's secrets and config maps can amount to, in base64.
constexpr std::size_t max_claim_bytes = 768U << 20U;
constexpr std::ptrdiff_t max_open_requests = 32;
constexpr duration request_limit = 30s;
constexpr duration listen_wait = 10s;
/// Well below the time that the kubelet takes to notice a container's end and start another.
constexpr duration guard_interval = 50ms;
/// For the router to hear that the pod is ending, and to send it nothing new.
constexpr duration notice_time = 500ms;

struct answer {
  claim_status status = claim_status::loaded;
  std::string body = {};
};

class sidecar_server {
public:
  sidecar_server(net::request_verifier verifier, std::uint16_t runtime_port, bool has_own_server)
      : verifier_{std::move(verifier)}, runtime_port_{runtime_port},
        has_own_server_{has_own_server} {
    if (fs::exists(record_path_))
      record_ = parse_json(read_file(record_path_)).as_object();
    if (value_at(record_, {"loaded"}) == true)
      guard_port();
  }

  void serve(file_descriptor socket) {
    net::http_stream stream{std::move(socket), steady_clock::now() + request_limit};
    stream.read_head();
    answer result;
    try {
      result = answer_to(stream);
    } catch (const std::exception& thrown) {
      const auto is_unsigned = failure_of(thrown).code == errc::forbidden;
      result = {is_unsigned ? claim_status::unsigned_request : claim_status::load_failed,
                thrown.what()};
    }
    const auto status = static_cast<int>(result.status);
    auto head = "HTTP/1.1 " + std::to_string(status) + ' ' +
                std::string{net::reason_phrase(status)} + "\r\n";
    net::append_header(head, "Connection", "close");
    net::append_header(head, "Content-Length", std::to_string(result.body.size()));
    stream.set_limit(steady_clock::now() + request_limit);
    stream.write(head + "\r\n" + result.body);
  }

private:
  answer answer_to(net::http_stream& request) {
    const auto target = request.head().target;
    if (target == "/drain")
      return drain(request);
    // Fission's runtimes report their WebSockets, of which our routers know already.
    if (target.starts_with("/wsevent/"))
      return {};
    const auto body = verifier_.read_signed(request, max_claim_bytes);
    if (target == "/build")
      return {.body = json::serialize(builds_.build(parse_json(body)))};
    if (target == "/store") {
      builds_.store(parse_json(body));
      return {};
    }
    return target == "/claim" ? take(parse_json(body)) : describe();
  }

  [[nodiscard]] json::object record() {
    const std::scoped_lock lock{mutex_};
    return record_;
  }

  answer describe() {
    const auto deadline = steady_clock::now() + listen_wait;
    auto is_listening = (has_own_server_ && record().empty()) || is_listened_on(runtime_port_);
    for (; !is_listening && record().empty() && steady_clock::now() < deadline;
         is_listening = is_listened_on(runtime_port_))
      std::this_thread::sleep_for(10ms);
    auto state = record();
    state["listening"] = is_listening;
    return {.body = json::serialize(state)};
  }

  answer drain(const net::http_stream& request) {
    // Set before the record is read: a concurrent claim either sees the flag, or is waited for.
    is_ending_ = true;
    if (!record().empty())
      for (auto wait = notice_time; !request.peer_closed(wait) && has_connections(runtime_port_);)
        wait = guard_interval;
    return {};
  }

  answer take(const json::value& claim) {
    {
      const std::scoped_lock lock{mutex_};
      if (!record_.empty())
        return {claim_status::already_claimed, "the pod is already claimed"};
      if (is_ending_)
        return {claim_status::already_claimed, "the pod is ending"};
      record_ = {{"version", 1},
                 {"functionUid", text_at(claim, {"functionUid"})},
                 {"revision", text_at(claim, {"revision"})},
                 {"loaded", false}};
      replace_file(record_path_, json::serialize(record_));
    }
    const auto began = steady_clock::now();
    place_files(claim, "/");
    const json::object timing{{"fetchMicroseconds", (steady_clock::now() - began) / 1us}};
    if (has_own_server_) {
      const auto released = workers::release_server("/userfunc", text_at(claim, {"fileName"}));
      await_server(runtime_port_);
    }
    const auto load = load_request_in(claim);
    try {
      if (load) { // With no deadline: the launcher stops a pod that takes too long.
        auto reply = net::http_client{endpoint{"127.0.0.1", runtime_port_}}.send(*load, never);
        if (auto error_text = workers::read_load_error(*load, reply))
          return {claim_status::load_failed, std::move(*error_text)};
      }
    } catch (const error& broken) {
      return {broken.code() == errc::worker_lost ? claim_status::runtime_not_listening
                                                 : claim_status::runtime_fell_silent,
              broken.what()};
    }
    const std::scoped_lock lock{mutex_};
    record_["loaded"] = true;
    replace_file(record_path_, json::serialize(record_));
    guard_port();
    return {.body = json::serialize(timing)};
  }

  /// The kubelet restarts a runtime that died, generic again and at the same address. The node may
  /// not hear of that in time, so the successor must never get to listen.
  void guard_port() {
    guard_ = std::jthread{[this](const std::stop_token& stop) {
      std::this_thread::sleep_for(guard_interval);
      malloc_trim(0); // The claim is dealt with, and it may have been large.
      while (!stop.stop_requested() && !(occupied_ = occupy(runtime_port_)))
        std::this_thread::sleep_for(guard_interval);
    }};
  }

  const net::request_verifier verifier_;
  const std::uint16_t runtime_port_;
  const bool has_own_server_;
  build_workspace builds_;
  const fs::path record_path_ = fs::path{sidecar_folder} / "claim.json";
  std::atomic<bool> is_ending_ = false;
  std::mutex mutex_;
  json::object record_; ///< Empty until the claim.
  file_descriptor occupied_;
  std::jthread guard_;
};

bool try_to_serve(sidecar_server& self, task_group& requests,
                  const std::shared_ptr<file_descriptor>& socket) {
  if (requests.running() >= max_open_requests)
    return false;
  try {
    requests.run([&self, socket] {
      try {
        self.serve(std::move(*socket));
      } catch (const std::exception&) { // The client left, or does not speak HTTP.
      }
    });
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

file_descriptor listen_everywhere(std::uint16_t sidecar_port) {
  try {
    return net::listen_on({"::", sidecar_port});
  } catch (const error&) {
    return net::listen_on({"0.0.0.0", sidecar_port});
  }
}

} // namespace

void run_sidecar(const std::string& public_key, const std::string& pod_uid,
                 std::uint16_t runtime_port, bool has_own_server) {
  // A container's first process ignores a signal that it has no handler for.
  (void)std::signal(SIGTERM, [](int) { _exit(EXIT_SUCCESS); });
  mallopt(M_ARENA_MAX, 1);
  umask(022);
  sidecar_server self{{public_key, pod_uid}, runtime_port, has_own_server};
  const auto listener = listen_everywhere(pod_ports::around(runtime_port).sidecar);
  for (task_group requests;;) {
    pollfd incoming{listener.get(), POLLIN, 0};
    poll(&incoming, 1, -1);
    const auto socket =
        std::make_shared<file_descriptor>(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!*socket || !try_to_serve(self, requests, socket))
      std::this_thread::sleep_for(10ms); // Out of resources: an instant retry would spin.
  }
}

} // namespace troupe::k8s
