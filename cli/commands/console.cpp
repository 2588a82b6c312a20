#include "base/task_group.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "net/io/sockets.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <iostream>

namespace troupe::cli {

namespace {

constexpr duration connect_limit = 10s;
constexpr std::ptrdiff_t max_connections = 64;

void relay(net::byte_stream& browser, net::byte_stream& node) {
  try {
    for (;;) {
      const auto outward = net::pass_on(browser, node);
      const auto inward = net::pass_on(node, browser);
      if (outward == net::flow::ended || inward == net::flow::ended)
        return;
      std::array<pollfd, 2> both{
          {{browser.descriptor(), POLLIN, 0}, {node.descriptor(), POLLIN, 0}}};
      if (outward == net::flow::idle && inward == net::flow::idle)
        poll_until(both, never);
    }
  } catch (const error&) { // NOLINT(bugprone-empty-catch): the console says so, and tries again.
  }
}

/// Relays local connections to the node. Adds no credentials, so other local users gain nothing.
[[noreturn]] void forward(const file_descriptor& listener, target& cluster) {
  task_group relays;
  for (pollfd arrivals{listener.get(), POLLIN, 0};;) {
    poll(&arrivals, 1, -1);
    file_descriptor socket{accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (!socket || relays.running() >= max_connections)
      continue;
    try {
      const std::shared_ptr node{cluster.connect_to_node(steady_clock::now() + connect_limit)};
      node->set_limit(never);
      relays.run([node, browser = std::make_shared<net::socket_stream>(std::move(socket), never)] {
        relay(*browser, *node);
      });
    } catch (const error& problem) {
      warn(problem.what());
    }
  }
}

void print_link(const arguments& args) {
  const auto lifetime = args.length_of_time("valid-for");
  if (lifetime < 1s || lifetime > 168h)
    refuse("--valid-for must be between 1s and 168h");
  const auto port = args.has("port") ? args.number("port") : 0;
  if (port > 65'535)
    refuse("--port must be at most 65535");
  const client node{args};
  const auto url = node.chosen_target().admin_url();
  if (!url.empty() && args.has("port"))
    refuse("--port is for a cluster; this node's console is at " + url);
  const auto session =
      node.fetch({"POST", "/v1/console-session?seconds=" + std::to_string(lifetime / 1s) +
                              (args.is_on("state") ? "&state=true" : "")});
  const auto path = "/console/#token=" + text_at(session, {"token"});
  if (!url.empty())
    return say(url.substr(0, url.find_last_not_of('/') + 1) + path);

  const auto listener = net::listen_on(net::resolve("127.0.0.1:" + std::to_string(port)).front());
  say("http://" + net::authority_of(net::local_endpoint(listener.get())) + path);
  std::cerr << "The link works while this runs. Ctrl-C ends it.\n";
  forward(listener, node.chosen_target());
}

} // namespace

command console_command() {
  return {"console",
          "Print a link that signs in to the web console",
          {{"valid-for", takes::text, "How long the link works", "12h"},
           {"state", takes::nothing, "Let it read keys' state, and what runs hold"},
           {"port", takes::number, "The local port that leads to a cluster [any free one]"}},
          print_link};
}

} // namespace troupe::cli
