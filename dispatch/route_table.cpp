#include "dispatch/route_table.hpp"

#include <tuple>

namespace troupe::dispatch {

std::size_t route::pick(std::uint64_t random) const {
  const auto& functions = trigger->spec.functions;
  std::uint64_t total = 0;
  for (const auto& candidate : functions)
    total += candidate.weight;
  std::size_t chosen = 0;
  for (auto point = random % total; point >= functions[chosen].weight; ++chosen)
    point -= functions[chosen].weight;
  return chosen;
}

bool is_older(const http_trigger& a, const http_trigger& b) {
  return std::tie(a.meta.created, a.meta.key) < std::tie(b.meta.created, b.meta.key);
}

namespace {

struct fit {
  const http_trigger* trigger = nullptr;
  bool exact = false;

  [[nodiscard]] auto rank() const {
    const auto& path = trigger->spec.path;
    return std::tuple{exact, exact ? 0 : path.depth(), std::string_view{path.specificity()},
                      exact ? 0 : path.text().size()};
  }

  [[nodiscard]] bool beats(const fit& other) const {
    return rank() == other.rank() ? is_older(*trigger, *other.trigger) : rank() > other.rank();
  }
};

struct search {
  const request_path& path;
  method_set method;
  const route* best = nullptr;
  fit best_fit = {};
  bool path_known = false;

  void consider(const route& next) {
    const auto& spec = next.trigger->spec;
    const fit next_fit{next.trigger.get(), spec.path.ends_at(path)};
    if (!next_fit.exact && !spec.path.is_above(path))
      return;
    path_known = true;
    if ((spec.methods & method) != 0 && (best == nullptr || next_fit.beats(best_fit))) {
      best = &next;
      best_fit = next_fit;
    }
  }
};

} // namespace

bool is_tried_before(const http_trigger& a, const http_trigger& b) {
  const auto host_of = [](const http_trigger& one) {
    return std::pair{one.spec.host.empty(), std::string_view{one.spec.host}};
  };
  const auto fit_of = [](const http_trigger& one) {
    return fit{&one, one.spec.path.reach() == path_template::extent::exact};
  };
  return a.spec.host == b.spec.host ? fit_of(a).beats(fit_of(b)) : host_of(a) < host_of(b);
}

/// A trie over path segments. A route sits where its template's steps end.
struct route_table::node {
  persistent_map<node_ptr> literals;
  node_ptr variable;
  std::vector<route_ptr> routes;

  void visit(search& state, std::size_t depth) const {
    for (const auto& here : routes)
      state.consider(*here);
    if (depth == state.path.segments().size())
      return;
    const auto segment = state.path.segments()[depth];
    if (const auto& literal = literals.find(segment))
      literal->visit(state, depth + 1);
    if (variable && !segment.empty())
      variable->visit(state, depth + 1);
  }
};

route_table::node_ptr route_table::toggled(const node_ptr& old,
                                           std::span<const path_template::step> steps,
                                           const route_ptr& target, bool present) {
  node copy = old ? *old : node{};
  if (steps.empty()) {
    std::erase(copy.routes, target);
    if (present)
      copy.routes.push_back(target);
  } else if (const auto& [is_variable, text] = steps.front(); is_variable) {
    copy.variable = toggled(copy.variable, steps.subspan(1), target, present);
  } else {
    copy.literals.set(text, toggled(copy.literals.find(text), steps.subspan(1), target, present));
  }
  if (copy.routes.empty() && copy.literals.empty() && !copy.variable)
    return nullptr;
  return std::make_shared<const node>(std::move(copy));
}

void route_table::toggle(const route_ptr& target, bool present) {
  const auto& spec = target->trigger->spec;
  hosts_.set(spec.host, toggled(hosts_.find(spec.host), spec.path.steps(), target, present));
  if (!target->tallies.empty())
    weighted_.set(target->trigger->meta.key.text(), present ? target : nullptr);
}

void route_table::add(const route_ptr& added) {
  toggle(added, true);
}

void route_table::remove(const route_ptr& removed) {
  toggle(removed, false);
}

void route_table::set_function(const object_key& key, board_ptr board) {
  functions_.set(key.text(), std::move(board));
}

route_match route_table::match(std::string_view host, const request_path& path,
                               method_set method) const {
  search state{path, method};
  for (const auto name : {host, std::string_view{}})
    if (const auto& root = hosts_.find(name); root && state.best == nullptr)
      root->visit(state, 0);
  return {state.best, state.path_known};
}

const board_ptr& route_table::function(const object_key& key) const {
  return functions_.find(key.text());
}

std::shared_ptr<const call_tally> route_table::tally(const object_key& trigger,
                                                     const std::string& function) const {
  const auto& found = weighted_.find(trigger.text());
  for (std::size_t i = 0; found && i < found->tallies.size(); ++i)
    if (found->trigger->spec.functions[i].name == function)
      return found->tallies[i];
  return nullptr;
}

} // namespace troupe::dispatch
