#define CAF_SUITE mesh

#include "actors/peers/mesh.hpp"
#include "tests/unit/samples.hpp"

#include <caf/test/unit_test.hpp>

using namespace troupe;
using namespace troupe::test;
using actors::mesh;

namespace {

node_identity identity(const std::string& name, role which,
                       const std::string& incarnation = "first") {
  node_identity node{name, incarnation, "v1", {}};
  node.roles.add(which);
  return node;
}

member listed(const std::string& name, role which, bool is_ready = true) {
  return {name, {"10.0.0.1", 8890}, identity(name, which).roles, true, is_ready};
}

/// A pool node named "m".
struct rig {
  mesh machine{identity("m", role::pool), 0};
  time_point now = start;
  std::uint64_t last_link = 100;

  std::vector<mesh::effect> pass(duration time = 0s) { return machine.settle(now += time); }

  std::vector<mesh::effect> list(std::vector<member> members) {
    members.push_back(listed("m", role::pool));
    machine.set_members(members, now);
    return pass();
  }

  std::vector<mesh::effect> greeted_by(const node_identity& other) {
    (void)machine.receive(hello{other, "m", ++last_link, false}, now);
    return pass();
  }

  std::vector<mesh::effect> lose(const std::string& name) {
    machine.lose(name, "lost", now);
    return pass();
  }
};

} // namespace

CAF_TEST(of_two_nodes_one_dials_and_tries_again) {
  rig node;
  const auto dials =
      all_of<mesh::dial>(node.list({listed("a", role::api), listed("z", role::api)}));
  CAF_REQUIRE_EQUAL(dials.size(), 1U);
  CAF_CHECK_EQUAL(dials[0].name, "z");
  CAF_CHECK(all_of<mesh::dial>(node.pass(1min)).empty());
  node.machine.dialed("z", failure{}, node.now);
  CAF_CHECK_EQUAL(all_of<mesh::dial>(node.pass(1s)).size(), 1U);
}

CAF_TEST(a_new_hello_voids_the_old_link) {
  rig node;
  node.greeted_by(identity("a", role::router));
  const auto effects = node.greeted_by(identity("a", role::router));
  CAF_CHECK_EQUAL(all_of<router_lost>(effects).size(), 1U);
  CAF_CHECK(all_of<router_gone>(effects).empty());
  CAF_CHECK(node.machine.on_link(101) == nullptr && node.machine.on_link(102) != nullptr);
}

CAF_TEST(a_hello_for_the_last_owner_of_our_address_is_ignored) {
  rig node;
  CAF_CHECK(!node.machine.receive(hello{identity("a", role::router), "other", 5, false}, start));
}

CAF_TEST(a_silent_router_is_gone_only_when_kubernetes_agrees) {
  rig node;
  node.list({listed("a", role::router), listed("b", role::router)});
  node.greeted_by(identity("a", role::router));
  node.greeted_by(identity("b", role::router));
  node.lose("a");
  CAF_CHECK(all_of<router_gone>(node.pass(1h)).empty());
  node.lose("b");
  CAF_CHECK(all_of<router_gone>(node.list({listed("b", role::router, false)})).at(0).name == "a");
  CAF_CHECK(all_of<router_gone>(node.pass(10s)).at(0).disposition == router_exit::vanished);
  CAF_CHECK(node.machine.living_routers().have_any_vanished);
}

CAF_TEST(a_router_that_has_long_been_unready_costs_later_pool_managers_no_worker) {
  rig node;
  auto stranded = listed("a", role::router, false);
  stranded.unready_since = start - 1min;
  node.list({stranded});
  node.pass(10s);
  CAF_CHECK(node.machine.living_routers().have_any_vanished);
  node.pass(1min);
  CAF_CHECK(!node.machine.living_routers().have_any_vanished);
}

CAF_TEST(the_answer_to_a_hello_that_came_late_makes_the_dialer_start_over) {
  rig node;
  node.list({listed("z", role::router)});
  std::vector<hello> answers;
  for (int dial = 0; dial < 2; ++dial) {
    node.machine.dialed("z", std::nullopt, node.now);
    answers.push_back(
        {identity("z", role::router), "m", all_of<hello>(node.pass()).at(0).link, true});
  }
  CAF_CHECK(node.machine.receive(answers[1], node.now));
  CAF_CHECK(!node.machine.receive(answers[0], node.now));
  CAF_CHECK(node.machine.on_link(answers[1].link) == nullptr);
  CAF_CHECK_EQUAL(all_of<mesh::dial>(node.pass(1s)).size(), 1U);
}

CAF_TEST(a_node_that_no_pod_is_named_after_says_so_and_does_not_lead) {
  rig node;
  node.machine.set_members({}, start);
  CAF_CHECK(contains(all_of<mesh::trouble_began>(node.pass()).at(0).why, "no pod"));
  CAF_CHECK(!node.machine.is_eligible_to_lead());
}

CAF_TEST(a_restarted_router_is_its_predecessors_end_but_may_hold_leases_itself) {
  rig node;
  node.greeted_by(identity("a", role::router));
  const auto gone = all_of<router_gone>(node.greeted_by(identity("a", role::router, "second")));
  CAF_CHECK(gone.at(0).disposition == router_exit::vanished && gone.at(0).has_successor);
  CAF_CHECK(node.machine.living_routers().names.contains("a"));
  CAF_CHECK(!node.machine.living_routers().have_any_vanished);
}

CAF_TEST(a_deposed_pool_manager_is_never_followed_again) {
  rig node;
  for (const auto& [name, term_number] : {std::pair{"a", 1U}, {"b", 2U}}) {
    node.greeted_by(identity(name, role::pool));
    node.machine.receive(name, held_roles{term_number, 1, 0});
    node.pass();
    CAF_CHECK(node.machine.leader() == name);
  }
  node.lose("b");
  CAF_CHECK(node.machine.leader().empty());
}

CAF_TEST(a_node_that_reaches_no_router_is_unfit_unless_it_has_no_rival) {
  rig node;
  node.list({listed("a", role::router)});
  CAF_CHECK(node.machine.is_eligible_to_lead());
  node.list({listed("a", role::router), listed("b", role::pool)});
  CAF_CHECK(node.machine.is_eligible_to_lead());
  node.pass(3s);
  CAF_CHECK(!node.machine.is_eligible_to_lead());
  node.greeted_by(identity("a", role::router));
  CAF_CHECK(node.machine.is_eligible_to_lead());
}
