#include "api/actor_tree.hpp"

#include "base/json.hpp"

#include <caf/scoped_actor.hpp>

#include <algorithm>

namespace troupe::api {

namespace {

/// Small, since a blocking actor scans its mailbox for each answer, and calls need the CPU too.
constexpr std::size_t batch_size = 64;

/// For all batches together, so that a node whose actors are all stuck still answers.
constexpr duration ask_limit = 2 * describe_limit;

/// Each kind of leaf actor, with its parent's kind.
constexpr auto leaf_parents =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"pool", "pool-manager"},
                                                                  {"function", "router"},
                                                                  {"timer", "triggers"},
                                                                  {"watch", "triggers"},
                                                                  {"queue", "triggers"},
                                                                  {"positions", "triggers"}});

bool has_leaves_of(const std::vector<std::string>& kinds, std::string_view parent) {
  return std::ranges::any_of(leaf_parents, [&](const auto& one) {
    return one.second == parent && (kinds.empty() || std::ranges::count(kinds, one.first) > 0);
  });
}

} // namespace

const actor_stats& actor_entry::stats() const {
  static const actor_stats none;
  if (!actor.handle) // `actor_cast` would not return null for it.
    return none;
  const auto* kept =
      dynamic_cast<actor_stats*>(caf::actor_cast<caf::abstract_actor*>(actor.handle));
  return kept != nullptr ? *kept : none;
}

actor_tree::actor_tree(caf::actor_system& system, const supervised_actor& supervisor,
                       const std::vector<std::string>& kinds)
    : system_{system} {
  if (!supervisor)
    throw error{errc::unavailable, "the node is starting or stopping"};
  actor_entry root{{"supervisor", "supervisor", 0, supervisor}};
  const auto posts = ask_at_once(std::array{&root}).front();
  // A parent counts only the restarts in its own life. The supervisor remembers the rest.
  const auto earlier = std::move(root.state["earlierRestarts"]);
  root.state.erase("earlierRestarts");
  std::vector<actor_entry> branches;
  branches.reserve(posts.size());
  std::vector<actor_entry*> parents;
  for (const auto& child : posts) {
    branches.push_back({child, root.actor.kind, 1});
    if (has_leaves_of(kinds, child.kind))
      parents.push_back(&branches.back());
  }
  auto leaves = ask_at_once(parents);

  actors_.push_back(std::move(root));
  for (auto next = leaves.begin(); auto& branch : branches) {
    const auto parent = branch.actor.kind;
    actors_.push_back(std::move(branch));
    if (!actors_.back().was_asked)
      continue;
    std::ranges::sort(*next, {}, [](auto& one) { return std::tie(one.kind, one.name); });
    for (auto& leaf : *next++) {
      leaf.restarts +=
          static_cast<std::size_t>(number_at(earlier, {parent, leaf.kind + ' ' + leaf.name}));
      actors_.push_back({std::move(leaf), parent, 2});
    }
  }
  for (const auto& one : actors_)
    if (!one.error.empty())
      gaps_.push_back("the " + one.actor.kind + ": " + one.error);
}

void actor_tree::ask(std::span<actor_entry* const> chosen) {
  std::vector<actor_entry*> pending;
  std::ranges::copy_if(chosen, std::back_inserter(pending),
                       [](auto* one) { return !one->was_asked; });
  const auto deadline = steady_clock::now() + ask_limit;
  std::span rest{pending};
  while (!rest.empty() && steady_clock::now() < deadline) {
    const auto size = std::min(batch_size, rest.size());
    ask_at_once(rest.first(size));
    rest = rest.subspan(size);
  }
  for (auto* one : rest)
    one->error = "it was not asked, since others took too long";
}

std::vector<std::vector<child_actor>> actor_tree::ask_at_once(std::span<actor_entry* const> batch) {
  const caf::scoped_actor self{system_};
  const auto request = [&](const actor_entry& one) {
    return self->request(one.actor.handle, describe_limit, describe{});
  };
  std::vector<std::pair<std::size_t, decltype(request(*batch.front()))>> answers;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    auto& one = *batch[i];
    one.was_asked = true;
    // Asking a stuck actor would only lengthen its mailbox.
    if (one.is_stuck())
      one.error = "it has been busy with one message for " +
                  std::to_string(one.stats().busy_for() / 1s) + 's';
    else
      answers.emplace_back(i, request(one));
  }

  std::vector<std::vector<child_actor>> children(batch.size());
  for (auto& [index, answer] : answers) {
    auto& one = *batch[index];
    auto& own = children[index];
    answer.receive(
        [&](description& found) {
          one.state = std::move(found.state);
          one.children = found.children.size();
          own = std::move(found.children);
        },
        [&](const caf::error& why) {
          one.was_silent = why == caf::sec::request_timeout;
          one.error = one.was_silent ? "it did not answer within " + format_duration(describe_limit)
                                     : "it has ended, and may be restarting";
        });
  }
  return children;
}

} // namespace troupe::api
