#include "api/actor_census.hpp"

#include <caf/scoped_actor.hpp>

#include <algorithm>

namespace troupe::api {

namespace {

/// A blocking actor searches its mailbox for each answer, and calls should get their turns too.
constexpr std::size_t batch_size = 64;

/// For all batches together, so that a node whose actors are all stuck still answers.
constexpr duration census_limit = 2 * describe_limit;

/// The kinds of leaves, with those of their parents.
constexpr auto lineage =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"pool", "pool-manager"},
                                                                  {"function", "router"},
                                                                  {"timer", "triggers"},
                                                                  {"watch", "triggers"},
                                                                  {"queue", "triggers"},
                                                                  {"positions", "triggers"}});

bool has_leaves_of(const std::vector<std::string>& kinds, std::string_view parent) {
  return std::ranges::any_of(lineage, [&](const auto& one) {
    return one.second == parent && (kinds.empty() || std::ranges::count(kinds, one.first) > 0);
  });
}

} // namespace

const actor_vitals& counted_actor::vitals() const {
  static const actor_vitals none;
  if (!actor.handle) // CAF's cast would not give null for it.
    return none;
  const auto* kept =
      dynamic_cast<actor_vitals*>(caf::actor_cast<caf::abstract_actor*>(actor.handle));
  return kept != nullptr ? *kept : none;
}

actor_census::actor_census(caf::actor_system& system, const supervised_actor& supervisor,
                           const std::vector<std::string>& kinds)
    : system_{system} {
  if (!supervisor)
    throw error{errc::unavailable, "the node is starting or stopping"};
  counted_actor root{{"supervisor", "supervisor", 0, supervisor}};
  const auto posts = ask_at_once(std::array{&root}).front();
  std::vector<counted_actor> branches;
  branches.reserve(posts.size());
  std::vector<counted_actor*> parents;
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
    for (auto& leaf : *next++)
      actors_.push_back({std::move(leaf), parent, 2});
  }
  for (const auto& one : actors_)
    if (!one.error.empty())
      gaps_.push_back("the " + one.actor.kind + ": " + one.error);
}

void actor_census::ask(std::span<counted_actor* const> chosen) {
  std::vector<counted_actor*> pending;
  std::ranges::copy_if(chosen, std::back_inserter(pending),
                       [](auto* one) { return !one->was_asked; });
  const auto deadline = steady_clock::now() + census_limit;
  std::span rest{pending};
  while (!rest.empty() && steady_clock::now() < deadline) {
    const auto size = std::min(batch_size, rest.size());
    ask_at_once(rest.first(size));
    rest = rest.subspan(size);
  }
  for (auto* one : rest)
    one->error = "it was not asked, since others took too long";
}

std::vector<std::vector<child_actor>>
actor_census::ask_at_once(std::span<counted_actor* const> batch) {
  const caf::scoped_actor self{system_};
  const auto request = [&](const counted_actor& one) {
    return self->request(one.actor.handle, describe_limit, describe{});
  };
  std::vector<std::pair<std::size_t, decltype(request(*batch.front()))>> answers;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    auto& one = *batch[i];
    one.was_asked = true;
    // A question would only lengthen its mailbox.
    if (one.is_stuck())
      one.error = "it has been busy with one message for " +
                  std::to_string(one.vitals().busy_for() / 1s) + 's';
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
