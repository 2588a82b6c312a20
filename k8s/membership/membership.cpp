#include "k8s/membership/membership.hpp"

#include "k8s/membership/election.hpp"
#include "k8s/membership/members.hpp"
#include "messages/protocols/hosting.hpp"

#include <thread>

namespace troupe::k8s {

namespace {

constexpr std::array elected_roles{role::pool, role::triggers};

class membership_state {
public:
  using handle = supervised_actor::extend<caf::reacts_to<eligibility>>;
  static constexpr const char* name = "membership";

  membership_state(handle::pointer self, const api_client& api, membership_settings settings,
                   const peers_actor& peers, const term_listener& holder)
      : api_{api.until(stop_)}, settings_{std::move(settings)},
        members_{settings_.ours, [peers](std::vector<member> all) {
                   caf::anon_send(peers, members_seen{std::move(all)});
                 }} {
    self->send(peers, follow_eligibility{handle{self}});
    threads_.emplace_back([this] { members_.follow(api_); });
    for (const auto which : elected_roles)
      if (settings_.me.roles.has(which))
        threads_.emplace_back([this, api, which, holder] { run_election(which, api, holder); });
  }

  membership_state(const membership_state&) = delete;
  membership_state& operator=(const membership_state&) = delete;
  ~membership_state() { stop_->raise(); }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          json::object terms;
          for (const auto which : elected_roles)
            terms[name_of(which)] = settings_.held->term_of(which);
          return description{{{"terms", std::move(terms)}, {"reachesRouters", is_eligible_.load()}},
                             {}};
        },
        [this](eligibility news) { is_eligible_ = news.is_eligible; },
    };
  }

private:
  void run_election(role which, const api_client& api, const term_listener& holder) {
    const auto& ours = settings_.ours;
    const election::hooks hooks{
        .is_eligible = [&] { return which != role::pool || is_eligible_; },
        // A pool manager must await every router, even one that has only just come.
        .prepare = [&] { members_.catch_up(api_); },
        .announce =
            [&](term term_number) {
              caf::anon_send(holder, term_changed{which, term_number});
            }};
    election{api,
             {ours.own_namespace, ours.name + '-' + std::string{name_of(which)}},
             settings_.me,
             which,
             settings_.held,
             hooks}
        .run(stop_);
  }

  std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();
  api_client api_;
  membership_settings settings_;
  member_list members_;
  std::atomic<bool> is_eligible_ = false;
  std::vector<std::jthread> threads_; ///< Last, so that they end before what they use.
};

} // namespace

supervised_actor spawn_membership(caf::actor_system& system, api_client api,
                                  membership_settings settings, peers_actor peers,
                                  term_listener holder) {
  // Handing on a role waits for the API server, which no scheduler thread should.
  return spawn_from_state<membership_state, caf::detached>(
      system, std::move(api), std::move(settings), std::move(peers), std::move(holder));
}

} // namespace troupe::k8s
