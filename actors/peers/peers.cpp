#include "actors/peers/peers.hpp"

#include "actors/peers/call_relay.hpp"
#include "actors/peers/open_queries.hpp"
#include "base/digest.hpp"
#include "base/overloaded.hpp"
#include "messages/protocols/background.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

template <class Message>
concept addressed_to_router = requires(Message message) { message.to.router; };

class peers_state {
public:
  using handle = peers_actor::extend_with<peer_actor>::extend<caf::reacts_to<continuation>,
                                                              caf::reacts_to<wake_up>>;
  static constexpr const char* name = "peers";

  peers_state(handle::pointer self, node_identity me, link_services services)
      : self_{self}, services_{std::move(services)}, mesh_{std::move(me), random_number() / 2} {
    self_->set_down_handler([this](const caf::down_msg& down) { actor_ended(down.source); });
    // An unknown message, as from a later release, must not end this actor and every link.
    self_->set_default_handler(caf::drop);
    self_->set_error_handler([](const caf::error&) {});
  }

  peers_state(const peers_state&) = delete;
  peers_state& operator=(const peers_state&) = delete;

  ~peers_state() {
    if (left_.pending())
      left_.deliver(done{});
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](router_joined& message) { tell_leader(std::move(message)); },
        [this](router_reported& message) { tell_leader(std::move(message)); },
        [this](holdings& message) { tell_leader(std::move(message)); },
        [this](lookup& message) { tell_leader(std::move(message)); },
        [this](lease_returned& message) { tell_leader(std::move(message)); },
        [this](lease_kept& message) { tell_leader(std::move(message)); },
        [this](slots_offered& message) { tell_leader(std::move(message)); },
        [this](const holdings_noted& message) { post(message.to.router, message); },
        [this](const lookup_answered& message) { post(message.to.router, message); },
        [this](const lookup_failed& message) { post(message.to.router, message); },
        [this](const lease_recalled& message) { post(message.to.router, message); },
        [this](const lease_resized& message) { post(message.to.router, message); },
        [this](const slots_wanted& message) { post(message.to.router, message); },
        [this](const hello& greeting) { greeted(greeting); },
        [this](envelope& arrived) { unpack(arrived); },
        [this](const router_started& started) {
          self_->monitor(router_ = started.handle);
          self_->send(router_, pool_manager_changed{});
        },
        [this](const pool_manager_started& started) {
          self_->monitor(pool_manager_ = started.handle);
          self_->send(pool_manager_, mesh_.living_routers());
          announce({started.term_number, holds_.pool_starts + 1, holds_.triggers});
        },
        [this](const term_changed& change) {
          if (change.which == role::triggers)
            announce({holds_.pool, holds_.pool_starts, change.term_number});
        },
        [this](const members_seen& seen) {
          mesh_.set_members(seen.members, now());
          settle();
        },
        [this](const follow_eligibility& request) {
          candidate_ = request;
          perform(mesh::eligibility_changed{});
        },
        [this](list_nodes) { return list(); },
        [this](ask_node& question) { return ask(question); },
        [this](place_call& request) { place(request); },
        [this](call_withdrawn request) { withdraw(request); },
        [this](leave request) { return announce_leave(request); },
        [](continuation& next) { next.run(); },
        [this](wake_up) {
          timer_.fired(now());
          settle();
        },
    };
  }

private:
  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  /// Makes a callback that any thread may call.
  template <class Handler>
  auto on_this_actor(const Handler& handler) {
    return [on_actor = executor_of(handle{self_}), handler](auto... arguments) {
      on_actor([handler, ... arguments = std::move(arguments)]() mutable {
        handler(std::move(arguments)...);
      });
    };
  }

  void tell_leader(link_message message) { post(mesh_.leader(), std::move(message)); }

  void post(const std::string& to, link_message message) {
    const auto other = mesh_.peers().find(to);
    if (other == mesh_.peers().end() || other->second.link == 0)
      return;
    envelope wrapped{other->second.link, std::move(message)};
    if (to == mesh_.me().name)
      return unpack(wrapped);
    if (const auto remote = remotes_.find(to); remote != remotes_.end()) {
      ++messages_sent_;
      self_->send(remote->second, std::move(wrapped));
    }
  }

  void unpack(envelope& arrived) {
    if (const auto* sender = mesh_.on_link(arrived.link)) {
      const auto from = sender->identity.name; // A copy: the message may remove the peer.
      caf::visit([&](auto& message) { receive(from, message); }, arrived.content);
    }
  }

  template <class Message>
  void receive(const std::string& from, Message& message) {
    if constexpr (addressed_to_router<Message>) {
      // Checking the sender keeps a deposed pool manager from leasing anything.
      if (router_ && from == mesh_.leader())
        self_->send(router_, std::move(message));
    } else {
      tell_pool_manager(std::move(message));
    }
  }

  void receive(const std::string& from, held_roles& holds) {
    mesh_.receive(from, holds);
    settle();
  }

  void receive(const std::string& from, goodbye& farewell) {
    if (from != mesh_.me().name)
      post(from, goodbye_heard{});
    mesh_.receive(from, farewell, now());
    settle();
  }

  void receive(const std::string& from, goodbye_heard& /*answer*/) {
    mesh_.lose(from, {}, now());
    settle();
  }

  void receive(const std::string& from, query_sent& asked) {
    const auto link = mesh_.peers().at(from).link;
    services_.answer(asked.query,
                     on_this_actor([this, link, id = asked.id](const node_reply& reply) {
                       if (const auto* requester = mesh_.on_link(link))
                         post(requester->identity.name, query_answered{id, reply});
                     }));
  }

  void receive(const std::string& /*from*/, query_answered& answered) {
    queries_.answer(std::move(answered));
  }

  void receive(const std::string& from, http_query& asked) {
    post(from, http_reply{asked.id, 503, R"({"message":"it runs a newer release"})"});
  }

  static void receive(const std::string& /*from*/, http_reply& /*never asked for*/) {}

  void receive(const std::string& from, function_call& call) {
    call.id = calls_.admit({from, call.id});
    services_.own_router.call(std::move(call), on_this_actor([this](call_result result) {
                                if (const auto origin = calls_.served(result.id)) {
                                  result.id = origin->id;
                                  post(origin->node, std::move(result));
                                }
                              }));
  }

  void receive(const std::string& from, routed_call& routed) { receive(from, routed.call); }

  void receive(const std::string& from, call_withdrawn& request) {
    if (const auto own_id = calls_.own_id_of({from, request.id}))
      services_.own_router.withdraw(*own_id);
  }

  void receive(const std::string& /*from*/, call_result& result) {
    calls_.answered(std::move(result));
  }

  void place(place_call& request) {
    const auto router = choose_router(mesh_.peers(), request.call);
    if (router.empty())
      return services_.own_router.call(std::move(request.call), std::move(request.then));
    calls_.placed(request.call.id, router, std::move(request.then));
    if (request.call.needs_routed_call())
      post(router, routed_call{std::move(request.call)});
    else
      post(router, std::move(request.call));
  }

  void withdraw(call_withdrawn request) {
    if (const auto router = calls_.router_of(request.id); router.empty())
      services_.own_router.withdraw(request.id);
    else
      post(router, request);
  }

  void greeted(const hello& greeting) {
    if (self_->current_sender() && mesh_.receive(greeting, now()))
      adopt(greeting.from.name, caf::actor_cast<peer_actor>(self_->current_sender()));
    settle();
  }

  void adopt(const std::string& node, const peer_actor& remote) {
    if (std::exchange(remotes_[node], remote) != remote)
      self_->monitor(remote);
  }

  void actor_ended(const caf::actor_addr& source) {
    if (router_ && source == router_.address()) {
      router_ = nullptr;
    } else if (pool_manager_ && source == pool_manager_.address()) {
      pool_manager_ = nullptr;
      announce({0, holds_.pool_starts, holds_.triggers});
    }
    std::erase_if(remotes_, [&](const auto& remote) {
      if (remote.second.address() == source)
        mesh_.lose(remote.first, "the connection closed, or fell silent", now());
      return remote.second.address() == source;
    });
    settle();
  }

  void announce(const held_roles& holds) {
    holds_ = holds;
    for (const auto& node : linked_nodes())
      post(node, holds_);
  }

  [[nodiscard]] std::vector<std::string> linked_nodes() const {
    std::vector<std::string> linked;
    for (const auto& [node, other] : mesh_.peers())
      if (other.link != 0)
        linked.push_back(node);
    return linked;
  }

  caf::typed_response_promise<done> announce_leave(leave request) {
    left_ = self_->make_response_promise<done>();
    auto reply = left_;
    mesh_.leave();
    for (const auto& node : linked_nodes())
      post(node, goodbye{request.is_drained});
    return reply;
  }

  open_queries::promise ask(ask_node& asked) {
    auto reply = self_->make_response_promise<query_answered>();
    if (const auto obstacle = obstacle_to_asking(asked.name))
      reply.deliver(query_answered{0, *obstacle});
    else
      post(asked.name, query_sent{queries_.add(asked.name, reply), std::move(asked.query)});
    return reply;
  }

  [[nodiscard]] std::optional<failure> obstacle_to_asking(const std::string& node) const {
    const auto found = mesh_.peers().find(node);
    if (found == mesh_.peers().end())
      return failure{errc::not_found,
                     fmt::format("there is no node named '{}'; see 'troupe nodes'", node)};
    const auto& other = found->second;
    if (other.link == 0)
      return failure{errc::unavailable,
                     fmt::format("there is no link to {}{}{}", node,
                                 other.trouble.empty() ? "" : ": ", other.trouble)};
    if (other.identity.speaks.newest < protocol_with_queries)
      return failure{errc::unavailable, "it runs an older release"};
    return std::nullopt;
  }

  void settle() {
    for (auto& effect : mesh_.settle(now()))
      std::visit([this](auto& one) { this->perform(one); }, effect);
    if (left_.pending() && linked_nodes().size() == 1)
      left_.deliver(done{});
  }

  void perform(const mesh::dial& order) {
    services_.dial(order.where,
                   on_this_actor([this, node = order.name](const peer_actor& remote,
                                                           const std::optional<failure>& problem) {
                     if (!problem)
                       adopt(node, remote);
                     mesh_.dialed(node, problem, now());
                     settle();
                   }));
  }

  void perform(const hello& greeting) {
    if (const auto remote = remotes_.find(greeting.to); remote != remotes_.end())
      self_->send(remote->second, greeting);
  }

  void perform(const mesh::link_opened& event) {
    spdlog::info("linked to {}", event.name);
    post(event.name, holds_);
  }

  void perform(const mesh::link_closed& event) {
    for (const auto id : calls_.link_closed(event.name))
      services_.own_router.withdraw(id);
    queries_.link_closed(event.name);
  }

  void perform(mesh::leader_changed /*event*/) {
    if (router_)
      self_->send(router_, pool_manager_changed{});
  }

  void perform(mesh::eligibility_changed /*event*/) {
    if (candidate_.listener)
      self_->send(candidate_.listener, eligibility{mesh_.is_eligible_to_lead()});
  }

  static void perform(const mesh::trouble_began& event) {
    spdlog::warn("no link to {}: {}", event.name, event.why);
  }

  void perform(const wake_at& wake) { timer_.set(self_, wake.when); }

  void perform(const router_lost& news) { tell_pool_manager(news); }
  void perform(const router_gone& news) { tell_pool_manager(news); }

  template <class Message>
  void tell_pool_manager(Message message) {
    if (pool_manager_)
      self_->send(pool_manager_, std::move(message));
  }

  [[nodiscard]] node_list list() const {
    node_list all{mesh_.me().name, {}, mesh_.leader(), messages_sent_};
    for (const auto& [node, other] : mesh_.peers())
      all.nodes.push_back({other.identity, other.listed ? other.listed->link.address : "",
                           other.holds,
                           other.listed ? other.listed->is_ready : node == all.own_name,
                           other.link != 0, other.trouble});
    return all;
  }

  [[nodiscard]] description describe_self() const {
    return {{{"nodes", mesh_.peers().size()},
             {"linked", linked_nodes().size()},
             {"poolNode", mesh_.leader()},
             {"messagesSent", messages_sent_}},
            {}};
  }

  handle::pointer self_;
  link_services services_;
  mesh mesh_;
  call_relay calls_;
  held_roles holds_;
  std::map<std::string, peer_actor> remotes_;
  linked_router router_;
  linked_pool_manager pool_manager_;
  follow_eligibility candidate_;
  open_queries queries_;
  std::uint64_t messages_sent_ = 0;
  caf::typed_response_promise<done> left_;
  wake_up_timer timer_;
};

} // namespace

peers_actor spawn_peers(caf::actor_system& system, node_identity me, link_services services) {
  return spawn_from_state<peers_state>(system, std::move(me), std::move(services));
}

} // namespace troupe::actors
