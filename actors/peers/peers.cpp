#include "actors/peers/peers.hpp"

#include "actors/peers/call_relay.hpp"
#include "messages/digest.hpp"
#include "messages/overloaded.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

// What `link_services` call back with.
struct dial_ended {
  std::string name;
  peer_actor handle;
  std::optional<failure> problem;
};

struct admin_served {
  std::uint64_t link = 0;
  admin_response response;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(actors::dial_ended)
TROUPE_LOCAL_MESSAGE(actors::admin_served)

namespace troupe::actors {

namespace {

template <class Message>
concept addressed_to_router = requires(Message message) { message.to.router; };

class peers_state {
public:
  using handle = peers_actor::extend_with<peer_actor>::extend<
      caf::reacts_to<dial_ended>, caf::reacts_to<admin_served>, caf::reacts_to<call_result>,
      caf::reacts_to<tick>>;
  static constexpr const char* name = "peers";

  peers_state(handle::pointer self, node_identity me, link_services services)
      : self_{self}, services_{std::move(services)}, mesh_{std::move(me), random_number() / 2} {
    self_->set_down_handler([this](const caf::down_msg& down) { actor_ended(down.source); });
    // Such as a message of a later release, which is no reason to drop every link.
    self_->set_default_handler(caf::drop);
    self_->set_error_handler([](const caf::error&) {});
  }

  peers_state(const peers_state&) = delete;
  peers_state& operator=(const peers_state&) = delete;

  ~peers_state() {
    for (auto& [id, open] : questions_)
      open.reply.deliver(caf::make_error(caf::sec::request_receiver_down));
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
        [this](parcel& arrived) { unpack(arrived); },
        [this](const router_started& started) {
          self_->monitor(router_ = started.handle);
          self_->send(router_, pool_manager_changed{});
        },
        [this](const pool_manager_started& started) {
          self_->monitor(pool_manager_ = started.handle);
          self_->send(pool_manager_, mesh_.living_routers());
          announce({started.tenure, holds_.pool_starts + 1, holds_.triggers});
        },
        [this](const term_changed& change) {
          if (change.which == role::triggers)
            announce({holds_.pool, holds_.pool_starts, change.tenure});
        },
        [this](const members_seen& seen) {
          mesh_.set_members(seen.members, now());
          settle();
        },
        [this](const follow_candidacy& request) {
          candidate_ = request;
          perform(mesh::fitness_changed{});
        },
        [this](list_nodes) { return list(); },
        [this](ask_node& question) { return ask(question); },
        [this](place_call& request) { place(request); },
        [this](call_withdrawn request) { withdraw(request); },
        [this](leave request) { return say_goodbye(request); },
        [this](const dial_ended& result) {
          if (!result.problem)
            adopt(result.name, result.handle);
          mesh_.dialed(result.name, result.problem, now());
          settle();
        },
        [this](admin_served& served) {
          if (const auto* asker = mesh_.on_link(served.link))
            post(asker->identity.name, std::move(served.response));
        },
        [this](call_result& result) {
          if (const auto from = calls_.served(result.id)) {
            result.id = from->id;
            post(from->node, std::move(result));
          }
        },
        [this](tick) {
          alarm_.rang(now());
          settle();
        },
    };
  }

private:
  struct question {
    std::string node;
    caf::typed_response_promise<admin_response> reply;
  };

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void tell_leader(link_message message) { post(mesh_.leader(), std::move(message)); }

  void post(const std::string& to, link_message message) {
    const auto other = mesh_.peers().find(to);
    if (other == mesh_.peers().end() || other->second.link == 0)
      return;
    parcel wrapped{other->second.link, std::move(message)};
    if (to == mesh_.me().name)
      return unpack(wrapped);
    if (const auto remote = remotes_.find(to); remote != remotes_.end()) {
      ++messages_sent_;
      self_->send(remote->second, std::move(wrapped));
    }
  }

  void unpack(parcel& arrived) {
    if (const auto* sender = mesh_.on_link(arrived.link)) {
      const auto from = sender->identity.name; // The peer may not outlast the message.
      caf::visit([&](auto& message) { receive(from, message); }, arrived.content);
    }
  }

  template <class Message>
  void receive(const std::string& from, Message& message) {
    if constexpr (addressed_to_router<Message>) {
      // This is what keeps a deposed pool manager from leasing anything.
      if (router_ && from == mesh_.leader())
        self_->send(router_, std::move(message));
    } else {
      tell_pool_manager(std::move(message));
    }
  }

  void receive(const std::string& from, standing& holds) {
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

  void receive(const std::string& from, admin_request& request) {
    services_.serve_admin(
        request, [me = handle{self_}, link = mesh_.peers().at(from).link](admin_response response) {
          caf::anon_send(me, admin_served{link, std::move(response)});
        });
  }

  void receive(const std::string& /*from*/, admin_response& response) {
    if (auto open = questions_.extract(response.id))
      open.mapped().reply.deliver(std::move(response));
  }

  void receive(const std::string& from, function_call& call) {
    call.id = calls_.admit({from, call.id});
    services_.own_router.call(std::move(call), [me = handle{self_}](call_result result) {
      caf::anon_send(me, std::move(result));
    });
  }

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

  void announce(const standing& holds) {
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

  caf::typed_response_promise<done> say_goodbye(leave request) {
    left_ = self_->make_response_promise<done>();
    auto reply = left_;
    mesh_.leave();
    for (const auto& node : linked_nodes())
      post(node, goodbye{request.is_drained});
    return reply;
  }

  caf::typed_response_promise<admin_response> ask(ask_node& asked) {
    auto reply = self_->make_response_promise<admin_response>();
    const auto other = mesh_.peers().find(asked.name);
    if (other == mesh_.peers().end()) {
      reply.deliver(to_error(
          {errc::not_found, "there is no node named '" + asked.name + "'; see 'troupe nodes'"}));
    } else if (other->second.link == 0) {
      reply.deliver(to_error({errc::unavailable, no_link(other->second)}));
    } else {
      asked.request.id = ++last_question_;
      questions_[asked.request.id] = {asked.name, reply};
      post(asked.name, std::move(asked.request));
    }
    return reply;
  }

  static std::string no_link(const mesh::peer& other) {
    return "there is no link to " + other.identity.name +
           (other.trouble.empty() ? "" : ": " + other.trouble);
  }

  void settle() {
    for (auto& effect : mesh_.settle(now()))
      std::visit([this](auto& one) { this->perform(one); }, effect);
    if (left_.pending() && linked_nodes().size() == 1)
      left_.deliver(done{});
  }

  void perform(const mesh::dial& order) {
    services_.dial(order.where, [me = handle{self_}, node = order.name](auto remote, auto problem) {
      caf::anon_send(me, dial_ended{node, std::move(remote), std::move(problem)});
    });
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
    std::erase_if(questions_, [&](auto& open) {
      if (open.second.node != event.name)
        return false;
      auto reply = open.second.reply;
      reply.deliver(to_error({errc::unavailable, "the link to " + event.name + " broke"}));
      return true;
    });
  }

  void perform(mesh::leader_changed /*event*/) {
    if (router_)
      self_->send(router_, pool_manager_changed{});
  }

  void perform(mesh::fitness_changed /*event*/) {
    if (candidate_.listener)
      self_->send(candidate_.listener, candidacy{mesh_.is_fit_to_lead()});
  }

  static void perform(const mesh::trouble_began& event) {
    spdlog::warn("no link to {}: {}", event.name, event.why);
  }

  void perform(const wake_at& wake) { alarm_.set(self_, wake.when); }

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
  standing holds_;
  std::map<std::string, peer_actor> remotes_;
  linked_router router_;
  linked_pool_manager pool_manager_;
  follow_candidacy candidate_;
  std::map<std::uint64_t, question> questions_;
  std::uint64_t last_question_ = 0;
  std::uint64_t messages_sent_ = 0;
  caf::typed_response_promise<done> left_;
  alarm_clock alarm_;
};

} // namespace

peers_actor spawn_peers(caf::actor_system& system, node_identity me, link_services services) {
  return spawn_from_state<peers_state>(system, std::move(me), std::move(services));
}

} // namespace troupe::actors
