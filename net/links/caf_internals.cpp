#include "net/links/caf_internals.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "net/io/sockets.hpp"

#include <caf/actor_system_config.hpp>
#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/network/stream_impl.hpp>
#include <caf/io/scribe.hpp>
#include <caf/openssl/session.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <openssl/err.h>
#include <sys/socket.h>

namespace troupe::net {

namespace {

namespace network = caf::io::network;

/// CAF names a node by its MAC addresses and process id. A restarted container has the same ones,
/// and on some networks so has every pod. There is no setting, but a module that starts after the
/// network layer can change the name before any actor has it.
class random_node_id final : public caf::actor_system::module {
public:
  explicit random_node_id(caf::actor_system& system) : system_{system} {}

  void init(caf::actor_system_config& /*config*/) override {
    caf::node_id::default_data::host_id_type host{};
    std::generate(host.begin(), host.end(), random_number);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
    const_cast<caf::node_id&>(system_.node()) = caf::make_node_id(1, host);
  }

  void start() override {}
  void stop() override {}
  [[nodiscard]] id_t id() const override { return network_manager; }
  void* subtype_ptr() override { return this; }

private:
  caf::actor_system& system_;
};

/// Clears the thread's error queue before each call, or OpenSSL would blame it for an old error.
struct tls_policy {
  explicit tls_policy(caf::openssl::session_ptr secured) : session{std::move(secured)} {}

  network::rw_state read_some(std::size_t& got, int socket, void* into, std::size_t size) const {
    ERR_clear_error();
    return session->read_some(got, socket, into, size);
  }

  network::rw_state write_some(std::size_t& sent, int socket, const void* from,
                               std::size_t size) const {
    ERR_clear_error();
    return session->write_some(sent, socket, from, size);
  }

  [[nodiscard]] bool must_read_more(int socket, std::size_t threshold) const {
    return session->must_read_more(socket, threshold);
  }

  caf::openssl::session_ptr session;
};

class tls_scribe final : public caf::io::scribe {
public:
  tls_scribe(network::default_multiplexer& loop, int socket, caf::openssl::session_ptr session)
      : scribe{network::conn_hdl_from_socket(socket)}, peer_{peer_endpoint(socket)},
        stream_{loop, socket, std::move(session)} {}

  void configure_read(caf::io::receive_policy::config policy) override {
    stream_.configure_read(policy);
    add_to_loop();
  }

  /// Not graceful: a peer that is given up for its silence would never close its half, and the
  /// node could not end.
  void graceful_shutdown() override {
    shutdown(stream_.fd(), SHUT_RDWR);
    detach(&stream_.backend(), false);
  }

  void ack_writes(bool is_wanted) override { stream_.ack_writes(is_wanted); }
  std::vector<char>& wr_buf() override { return stream_.wr_buf(); }
  std::vector<char>& rd_buf() override { return stream_.rd_buf(); }
  void flush() override { stream_.flush(this); }
  void add_to_loop() override { stream_.activate(this); }
  void remove_from_loop() override { stream_.passivate(); }
  [[nodiscard]] std::string addr() const override { return peer_.address; }
  [[nodiscard]] std::uint16_t port() const override { return peer_.port; }

private:
  endpoint peer_;
  network::stream_impl<tls_policy> stream_;
};

[[noreturn]] void fail_handshake(const char* otherwise) {
  const auto* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  throw error{errc::forbidden, std::string{"TLS: "} + (reason != nullptr ? reason : otherwise)};
}

caf::io::scribe_ptr secure(caf::actor_system& system, socket_stream& socket, link_side side,
                           time_point deadline) {
  const auto number = socket.descriptor();
  auto session = caf::openssl::make_session(system, number, side == link_side::accepting);
  // An empty read takes the handshake a step further, and has no outcome once that is over.
  for (std::size_t got = 0;;) {
    const auto step =
        session ? session->read_some(got, number, nullptr, 0) : network::rw_state::failure;
    if (step == network::rw_state::indeterminate)
      break;
    if (step == network::rw_state::failure)
      fail_handshake("the connection closed");
    if (steady_clock::now() >= deadline || !socket.has_input(deadline - steady_clock::now()))
      fail_handshake("the handshake timed out");
  }
  disable_nagle(number);
  auto& loop = dynamic_cast<network::default_multiplexer&>(system.middleman().backend());
  return caf::make_counted<tls_scribe>(loop, socket.release().release(), std::move(session));
}

caf::actor broker_of(caf::actor_system& system) {
  return system.middleman().named_broker<caf::io::basp_broker>(caf::atom("BASP"));
}

} // namespace

void use_random_node_id(caf::actor_system_config& config) {
  config.module_factories.emplace_back([](auto& system) { return new random_node_id{system}; });
}

std::shared_ptr<void> try_handshake(caf::actor_system& system, socket_stream& socket,
                                    link_side side, time_point deadline) {
  return std::make_shared<caf::io::scribe_ptr>(secure(system, socket, side, deadline));
}

void accept_link(caf::actor_system& system, socket_stream& socket,
                 const caf::strong_actor_ptr& published, time_point deadline) {
  const auto port = local_endpoint(socket.descriptor()).port;
  // The broker's one way to take an accepted connection, which CAF itself uses only in tests.
  caf::anon_send(broker_of(system), caf::publish_atom::value,
                 secure(system, socket, link_side::accepting, deadline), port, published,
                 std::set<std::string>{});
}

caf::strong_actor_ptr dial_link(caf::actor_system& system, socket_stream& socket,
                                time_point deadline) {
  const auto max_wait = deadline - steady_clock::now();
  auto scribe = secure(system, socket, link_side::dialing, deadline);
  const auto port = scribe->port();
  // The interface is not compared: it differs between releases, and `hello` settles that.
  caf::strong_actor_ptr remote;
  const caf::scoped_actor self{system, true};
  self->request(broker_of(system), max_wait, caf::connect_atom::value, std::move(scribe), port)
      .receive([&](const caf::node_id&, const caf::strong_actor_ptr& published,
                   const std::set<std::string>&) { remote = published; },
               [](const caf::error&) {});
  if (!remote)
    throw error{errc::unavailable, "it closed the connection; it may not trust our certificate"};
  return remote;
}

} // namespace troupe::net
