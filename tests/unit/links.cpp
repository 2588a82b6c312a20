#define CAF_SUITE links

// Real peers actors in actor systems of their own, linked by TLS over loopback.

#include "net/links/links.hpp"
#include "actors/peers/peers.hpp"
#include "tests/unit/samples.hpp"

#include <caf/actor_system_config.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;

namespace {

class node {
public:
  explicit node(const std::string& name, const char* keys = "ours",
                protocol_range speaks = link_protocol)
      : name_{name}, system_{configured(keys)},
        links_{system_, {"127.0.0.1", 0}, [this] { return caf::actor_cast<peer_actor>(peers_); }} {
    peers_ = actors::spawn_peers(
        system_, {name, "life", "v-" + name, role_set::all(), speaks},
        {[this](const auto& to, const auto& then) { links_.dial(to, then); },
         [name](const node_query& query, const auto& then) {
           then(node_view{name + " serves " + caf::get<set_log_level>(query).level});
         }});
  }

  node(const node&) = delete;
  node& operator=(const node&) = delete;

  ~node() {
    caf::anon_send_exit(peers_, caf::exit_reason::user_shutdown);
    system_.await_all_actors_done();
  }

  [[nodiscard]] member listing() const {
    return {name_, links_.address(), role_set::all(), true, true};
  }

  void see(std::vector<member> members) {
    caf::anon_send(peers_, members_seen{std::move(members)});
  }

  /// The answer, or why there is none.
  std::string ask(const std::string& other) {
    std::string result;
    const caf::scoped_actor self{system_};
    self->request(peers_, caf::infinite, ask_node{other, set_log_level{"/x"}})
        .receive(
            [&](const query_answered& answer) {
              const auto* why = caf::get_if<failure>(&answer.reply);
              result = why != nullptr ? why->message : caf::get<node_view>(answer.reply).json;
            },
            [&](const caf::error& why) { result = to_failure(why).message; });
    return result;
  }

  void await(const std::string& other, std::string_view expected) {
    const auto deadline = steady_clock::now() + 30s;
    for (auto said = ask(other); !contains(said, expected); said = ask(other)) {
      if (steady_clock::now() > deadline)
        CAF_FAIL("still: " << said);
      std::this_thread::sleep_for(5ms);
    }
  }

private:
  caf::actor_system_config& configured(const char* keys) {
    config_.set("scheduler.policy", caf::atom("sharing"));
    net::links::configure(config_, fs::path{"keys"} / keys);
    return config_;
  }

  std::string name_;
  caf::actor_system_config config_;
  caf::actor_system system_;
  peers_actor peers_;
  net::links links_;
};

} // namespace

CAF_TEST(nodes_link_and_link_again_after_a_restart) {
  node a{"a"};
  for (int incarnation = 0; incarnation < 2; ++incarnation) {
    node b{"b"};
    a.see({b.listing()});
    a.await("b", "b serves /x");
    CAF_CHECK(b.ask("a") == "a serves /x");
  }
  a.await("b", "there is no link to b");
}

CAF_TEST(a_node_of_another_ca_is_refused_and_no_other_link_suffers) {
  node a{"a", "theirs"};
  node b{"b"};
  node c{"c"};
  b.see({c.listing()});
  b.await("c", "c serves");
  a.see({b.listing()});
  a.await("b", "certificate verify failed");
  CAF_CHECK(contains(b.ask("a"), "there is no node named 'a'"));
  CAF_CHECK(b.ask("c") == "c serves /x");
}

CAF_TEST(a_release_links_with_its_successor_and_says_why_not_with_a_later_one) {
  node a{"a"};
  node next{"b", "ours", {link_protocol.newest, link_protocol.newest + 1}};
  node later{"c", "ours", {link_protocol.newest + 1, link_protocol.newest + 2}};
  later.see({a.listing()});
  a.see({next.listing(), later.listing()});
  a.await("b", "b serves");
  a.await("c", "its release v-c speaks link protocols");
  CAF_CHECK(contains(later.ask("a"), "upgrade by one release at a time"));
}

CAF_TEST(a_node_of_the_first_release_links_and_is_asked_nothing) {
  node a{"a"};
  node first{"b", "ours", {1, 2}};
  a.see({a.listing(), first.listing()});
  a.await("b", "it runs an older release");
}
