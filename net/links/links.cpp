#include "net/links/links.hpp"

#include "net/io/sockets.hpp"
#include "net/links/caf_internals.hpp"

#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>
#include <caf/openssl/manager.hpp>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

namespace troupe::net {

namespace {

constexpr duration heartbeat = 1s;
constexpr duration silence_limit = 4s;
constexpr duration handshake_limit = 3s;
constexpr std::ptrdiff_t max_handshakes = 256;
constexpr duration refusal_log_pause = 10s;

} // namespace

void links::configure(caf::actor_system_config& config, const fs::path& keys) {
  config.openssl_cafile = keys / "ca.crt";
  config.openssl_certificate = keys / "tls.crt";
  config.openssl_key = keys / "tls.key";
  for (const auto& file : {config.openssl_cafile, config.openssl_certificate, config.openssl_key})
    (void)read_file(file);
  config.load<caf::io::middleman>().load<caf::openssl::manager>();
  use_random_node_id(config);
  // These names are on the wire, so changing one breaks links between releases.
  config.add_message_type<hello>("hello").add_message_type<envelope>("parcel");
  config.set("middleman.heartbeat-interval", caf::timespan{heartbeat});
  config.set("middleman.connection-timeout", caf::timespan{silence_limit});
  config.set("middleman.workers", std::size_t{0});
  config.set("middleman.attach-utility-actors", true);
}

links::links(caf::actor_system& system, const endpoint& address,
             std::function<peer_actor()> own_actor)
    : system_{system},

      own_actor_{std::move(own_actor)} {
  check_keys();
  listener_ = listen_on(address);
  acceptor_ = std::jthread{[this] { accept_all(); }};
}

links::~links() {
  stop_->raise();
}

endpoint links::address() const {
  return local_endpoint(listener_.get());
}

void links::check_keys() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot make a socket pair");
  socket_stream dialer{file_descriptor{ends[0]}, {}};
  socket_stream acceptor{file_descriptor{ends[1]}, {}};
  const auto deadline = steady_clock::now() + handshake_limit;
  try {
    outcome<std::shared_ptr<void>> accepted;
    std::jthread other_side{[&] {
      accepted =
          attempt([&] { return try_handshake(system_, acceptor, link_side::accepting, deadline); });
    }};
    const auto dialed = try_handshake(system_, dialer, link_side::dialing, deadline);
    other_side.join();
    value_of(accepted);
  } catch (const std::exception& thrown) {
    throw error{errc::bad_request,
                "the keys in " + fs::path{system_.config().openssl_key}.parent_path().string() +
                    " do not work (" + thrown.what() +
                    "); tls.crt must belong to tls.key, be signed by ca.crt for both servers and "
                    "clients, and be valid now"};
  }
}

void links::accept_all() {
  while (!stop_->is_raised()) {
    std::array<pollfd, 2> watched{{{listener_.get(), POLLIN, 0}, {stop_->descriptor(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), -1);
    const auto client = std::make_shared<file_descriptor>(
        accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    try {
      if (*client && handshakes_.running() < max_handshakes) {
        handshakes_.run([this, client] { admit(std::move(*client)); });
        continue;
      }
    } catch (const std::system_error&) { // No thread to be had. A node will dial again.
    }
    (void)stop_->is_raised(10ms);
  }
}

void links::admit(file_descriptor client) {
  const auto from = peer_endpoint(client.get()).address;
  try {
    socket_stream socket{std::move(client), {never, stop_}};
    accept_link(system_, socket, caf::actor_cast<caf::strong_actor_ptr>(own_actor_()),
                steady_clock::now() + handshake_limit);
  } catch (const std::exception& thrown) {
    note_refusal(from, thrown.what());
  }
}

void links::note_refusal(const std::string& from, const char* why) {
  if (const auto now = steady_clock::now(); now >= quiet_until_.load() && !stop_->is_raised()) {
    quiet_until_ = now + refusal_log_pause;
    spdlog::warn("refused a link from {}: {}", from, why);
  }
}

void links::dial(const endpoint& to, const link_services::dial_result& then) {
  try {
    dials_.run([this, to, then] {
      try {
        then(connect(to), std::nullopt);
      } catch (const std::exception& thrown) {
        then(peer_actor{}, failure_of(thrown));
      }
    });
  } catch (const std::system_error& thrown) {
    then(peer_actor{}, failure_of(thrown));
  }
}

peer_actor links::connect(const endpoint& to) {
  const auto deadline = steady_clock::now() + handshake_limit;
  const auto socket = socket_stream::connect({to}, {deadline, stop_});
  return caf::actor_cast<peer_actor>(dial_link(system_, *socket, deadline));
}

} // namespace troupe::net
