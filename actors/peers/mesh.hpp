#pragma once

#include "actors/wake_at.hpp"
#include "messages/nodes.hpp"

#include <map>
#include <optional>
#include <variant>

namespace troupe::actors {

/// A node's decisions about the others: whom to dial, which pool manager to follow, and when a
/// router is gone. The node is its own first peer, on a link that never breaks.
class mesh {
public:
  struct peer {
    node_identity identity;
    std::optional<member> listed = {};
    held_roles holds = {};
    std::uint64_t link = 0;     ///< Zero while it is down.
    std::uint64_t proposed = 0; ///< The link of our hello that is not answered yet.
    std::string trouble = {};
    time_point silent_since = {};
    time_point dial_at = {}; ///< `never` while a dial is under way.
    std::optional<router_exit> disposition = {};
  };

  // Effects, beside the messages for the pool manager.
  struct dial {
    std::string name;
    endpoint where;
  };
  struct link_opened {
    std::string name;
  };
  struct link_closed {
    std::string name;
  };
  struct leader_changed {};
  struct eligibility_changed {};
  struct trouble_began {
    std::string name;
    std::string why;
  };
  using effect =
      std::variant<dial, hello, link_opened, link_closed, leader_changed, eligibility_changed,
                   trouble_began, router_lost, router_gone, wake_at>;

  /// Links are numbered from `last_link`, which must differ from any other node's.
  mesh(node_identity me, std::uint64_t last_link);

  // Events. Each only records; `settle` returns the effects.

  void set_members(const std::vector<member>& members, time_point now);
  void dialed(const std::string& name, const std::optional<failure>& problem, time_point now);

  /// Returns whether messages for the greeting's node now go to its sender.
  [[nodiscard]] bool receive(const hello& greeting, time_point now);
  void receive(const std::string& from, const held_roles& holds);
  void receive(const std::string& from, const goodbye& farewell, time_point now);
  void lose(const std::string& name, const std::string& why, time_point now);

  /// From now on no link is opened.
  void leave() { is_leaving_ = true; }

  [[nodiscard]] std::vector<effect> settle(time_point now);

  /// Null unless that link is up.
  [[nodiscard]] const peer* on_link(std::uint64_t link) const;

  /// The node of the pool manager with the highest term. Empty if there is none, or if we know of a
  /// later term whose node we cannot reach.
  [[nodiscard]] const std::string& leader() const { return leader_.name; }

  /// False until this node is listed, and while it reaches no router but another node might.
  [[nodiscard]] bool is_eligible_to_lead() const { return is_eligible_; }

  [[nodiscard]] routers_expected living_routers() const;
  [[nodiscard]] const std::map<std::string, peer>& peers() const { return peers_; }
  [[nodiscard]] const node_identity& me() const { return me_; }
  [[nodiscard]] bool is_leaving() const { return is_leaving_; }

private:
  struct leader_session {
    std::string name;
    std::uint64_t link = 0;
    term term_number = 0;
    std::uint64_t starts = 0;

    bool operator==(const leader_session&) const = default;
  };

  void close(peer& other, time_point now);
  void report_error(peer& other, std::string why);
  void declare_gone(peer& other, router_exit disposition, bool has_successor = false);
  void review(peer& other, time_point now);
  void choose_leader();
  void review_eligibility(time_point now);

  node_identity me_;
  std::uint64_t last_link_;
  std::map<std::string, peer> peers_;
  std::map<std::uint64_t, std::string> links_;
  leader_session leader_;
  term highest_term_ = 0;
  time_point ineligible_at_ = never;
  bool is_eligible_ = false;
  bool is_leaving_ = false;
  std::vector<effect> effects_;
};

} // namespace troupe::actors
