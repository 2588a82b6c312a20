#include "api/admin/route_order.hpp"

#include "dispatch/route_table.hpp"

#include <algorithm>

namespace troupe::api {

namespace {

using extent = path_template::extent;

/// A trigger's claim on the requests that end where its path does, or on those below.
struct rule {
  const http_trigger* trigger = nullptr;
  std::size_t index = 0;
  bool is_exact = false;

  [[nodiscard]] const path_template& path() const { return trigger->spec.path; }
  [[nodiscard]] bool has_tail() const { return path().steps().size() < path().depth(); }
  [[nodiscard]] bool is_open_ended() const { return !is_exact || has_tail(); }
  [[nodiscard]] std::size_t fewest_segments() const { return path().depth() + (is_exact ? 0 : 1); }
};

bool comes_first(const rule& a, const rule& b) {
  if (a.trigger->spec.host != b.trigger->spec.host || (!a.is_exact && !b.is_exact))
    return dispatch::is_tried_before(*a.trigger, *b.trigger);
  if (a.is_exact != b.is_exact)
    return a.is_exact;
  if (a.path().specificity() != b.path().specificity())
    return a.path().specificity() > b.path().specificity();
  return dispatch::is_older(*a.trigger, *b.trigger);
}

/// Whether one request could fit both. A regular expression is taken to fit anything.
bool may_overlap(const rule& a, const rule& b) {
  if (a.trigger == b.trigger || (a.trigger->spec.methods & b.trigger->spec.methods) == 0 ||
      (!a.is_open_ended() && a.fewest_segments() < b.fewest_segments()) ||
      (!b.is_open_ended() && b.fewest_segments() < a.fewest_segments()))
    return false;
  const auto shared = std::min(a.path().steps().size(), b.path().steps().size());
  return std::ranges::equal(a.path().steps().first(shared), b.path().steps().first(shared),
                            [](const auto& one, const auto& other) {
                              return one.is_variable || other.is_variable || one.text == other.text;
                            });
}

/// A literal path can be contested only by the same path, or by one with variables.
std::string_view group_of(const rule& one) {
  return one.path().has_variables() ? std::string_view{} : one.path().shape();
}

} // namespace

std::vector<route_place> match_order(std::span<const http_trigger* const> triggers) {
  std::vector<rule> rules;
  for (std::size_t i = 0; i < triggers.size(); ++i) {
    const auto reach = triggers[i]->spec.path.reach();
    if (reach != extent::below)
      rules.push_back({triggers[i], i, true});
    if (reach != extent::exact)
      rules.push_back({triggers[i], i, false});
  }
  std::ranges::sort(rules, comes_first);
  std::vector<std::size_t> last_place(triggers.size());
  std::map<std::string_view, std::vector<std::size_t>> groups;
  for (std::size_t at = 0; at < rules.size(); ++at) {
    last_place[rules[at].index] = at;
    groups[group_of(rules[at])].push_back(at);
  }

  // A prefix's two rules become one place if either can move to the other past nothing that
  // matters.
  std::vector<route_place> places;
  std::vector<bool> is_placed(triggers.size());
  for (std::size_t at = 0; at < rules.size(); ++at) {
    const auto& one = rules[at];
    const auto last = last_place[one.index];
    const auto is_contested_in = [&](std::string_view group) {
      return std::ranges::any_of(groups[group], [&](std::size_t other) {
        return at < other && other < last && may_overlap(one, rules[other]);
      });
    };
    if (at == last) {
      if (!is_placed[one.index])
        places.push_back({one.index});
    } else if (one.path().has_variables() || is_contested_in({}) ||
               is_contested_in(group_of(one))) {
      const auto between = std::span{rules}.subspan(at + 1, last - at - 1);
      const auto meets = [&](const rule& moved) {
        return std::ranges::any_of(between, [&](auto& other) { return may_overlap(moved, other); });
      };
      if (!meets(one))
        continue;
      const auto needs_both = meets(rules[last]);
      places.push_back({one.index, needs_both});
      is_placed[one.index] = !needs_both;
    }
  }
  return places;
}

} // namespace troupe::api
