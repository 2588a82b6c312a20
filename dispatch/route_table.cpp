#include "dispatch/route_table.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <tuple>

namespace troupe::dispatch {

const board_choice::option& board_choice::pick_by_weight(std::uint64_t random) const {
  std::uint64_t total = 0;
  for (const auto& one : options)
    total += one.weight;
  auto chosen = options.begin();
  for (auto point = random % total; point >= chosen->weight; ++chosen)
    point -= chosen->weight;
  return *chosen;
}

bool is_older(const http_trigger& a, const http_trigger& b) {
  return std::tie(a.meta.created, a.meta.key) < std::tie(b.meta.created, b.meta.key);
}

namespace {

std::string lowered(std::string_view text) {
  std::string copy{text};
  std::ranges::transform(copy, copy.begin(), to_lower);
  return copy;
}

struct candidate {
  const http_trigger* trigger = nullptr;
  bool exact = false;

  [[nodiscard]] auto rank() const {
    const auto& path = trigger->spec.path;
    return std::tuple{exact, exact ? 0 : path.depth(), std::string_view{path.specificity()},
                      exact ? 0 : path.text().size()};
  }

  [[nodiscard]] bool beats(const candidate& other) const {
    return rank() == other.rank() ? is_older(*trigger, *other.trigger) : rank() > other.rank();
  }
};

struct search {
  const request_path& path;
  method_set method;
  letter_case literals;
  const route* best = nullptr;
  candidate best_candidate = {};
  bool path_known = false;

  void consider(const route& next) {
    const auto& spec = next.trigger->spec;
    const candidate next_candidate{next.trigger.get(), spec.path.ends_at(path)};
    if (!next_candidate.exact && !spec.path.is_above(path))
      return;
    path_known = true;
    if ((spec.methods & method) != 0 && (best == nullptr || next_candidate.beats(best_candidate))) {
      best = &next;
      best_candidate = next_candidate;
    }
  }
};

} // namespace

bool is_tried_before(const http_trigger& a, const http_trigger& b) {
  const auto host_of = [](const http_trigger& one) {
    const std::string_view host = one.spec.host;
    return std::tuple{host.empty(), host.find(':') == std::string_view::npos, host};
  };
  const auto candidate_of = [](const http_trigger& one) {
    return candidate{&one, one.spec.path.reach() == path_template::extent::exact};
  };
  return a.spec.host == b.spec.host ? candidate_of(a).beats(candidate_of(b))
                                    : host_of(a) < host_of(b);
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
    if (const auto& literal = state.literals == letter_case::counts
                                  ? literals.find(segment)
                                  : literals.find(lowered(segment)))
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
  std::vector folded(spec.path.steps().begin(), spec.path.steps().end());
  auto has_capitals = false;
  for (auto& [is_variable, text] : folded)
    if (!is_variable && lowered(text) != text) {
      has_capitals = true;
      text = lowered(text);
    }
  if (has_capitals)
    folded_hosts_.set(spec.host, toggled(folded_hosts_.find(spec.host), folded, target, present));
  if (!spec.host.empty())
    present ? ++with_host_ : --with_host_;
  if (target->is_guarded() || spec.limit)
    present ? ++guarded_ : --guarded_;
  if (spec.functions.size() > 1)
    weighted_.set(target->trigger->meta.key.text(), present ? target : nullptr);
}

void route_table::add(const route_ptr& added) {
  toggle(added, true);
}

void route_table::remove(const route_ptr& removed) {
  toggle(removed, false);
}

void route_table::set_board(const call_target& target, board_ptr board) {
  boards_.set(target.text(), std::move(board));
}

void route_table::set_choice(const call_target& target,
                             std::shared_ptr<const board_choice> choice) {
  choices_.set(target.text(), std::move(choice));
}

route_match route_table::match(std::string_view authority, const request_path& path,
                               method_set method, std::uint16_t default_port,
                               letter_case literals) const {
  search state{path, method, literals};
  const auto look_at = [&](std::string_view host) {
    if (state.best != nullptr)
      return;
    if (const auto& root = hosts_.find(host))
      root->visit(state, 0);
    if (literals == letter_case::is_ignored)
      if (const auto& root = folded_hosts_.find(host))
        root->visit(state, 0);
  };
  if (with_host_ > 0) {
    const auto colon = std::min(authority.find(':'), authority.size());
    auto name = lowered(authority.substr(0, colon));
    if (name.ends_with('.'))
      name.pop_back();
    const auto port = authority.substr(std::min(colon + 1, authority.size()));
    look_at(name + ':' + std::to_string(parse_integer<std::uint16_t>(port).value_or(default_port)));
    look_at(name);
  }
  look_at({});
  return {state.best, state.path_known};
}

std::set<std::string> route_table::hosts() const {
  std::set<std::string> names;
  hosts_.for_each([&](const std::string& host, const node_ptr&) {
    if (!host.empty())
      names.insert(host.substr(0, host.find(':')));
  });
  return names;
}

const board_ptr& route_table::board(const call_target& target) const {
  return boards_.find(target.text());
}

const board_ptr& route_table::pick_board(const call_target& target) const {
  if (const auto& choice = choices_.find(target.text()))
    return choice->pick(random_number).board;
  const auto& own = board(target);
  const auto [function, version] = split_qualified(target.function.name);
  if (own || version.empty())
    return own;
  // The live version has no board of its own unless something names it.
  const auto& live = board({{target.function.ns, function}});
  const auto serving = live ? live->function() : nullptr;
  return serving && serving->version && serving->version->meta.key.name == version ? live : own;
}

std::shared_ptr<const call_counter> route_table::counter(const object_key& trigger,
                                                         const std::string& function) const {
  if (const auto& found = weighted_.find(trigger.text()))
    for (const auto& one : found->boards.options)
      if (found->trigger->spec.functions[one.function].name == function)
        return one.counter;
  return nullptr;
}

} // namespace troupe::dispatch
