// The route table against a matcher that tries every route by the rules of docs/routing.md.

#define CAF_SUITE route_properties

#include "base/text.hpp"
#include "dispatch/route_table.hpp"

#include <caf/test/unit_test.hpp>

#include <random>

using namespace troupe;

namespace {

using segments = std::vector<std::string>;

constexpr std::string_view the_rest = "{:.*}";

/// In a pattern's segments, variables have no names.
bool fits(const std::string& pattern, const std::string& segment) {
  if (pattern == "{}")
    return !segment.empty();
  if (pattern == "{:[0-9]+}")
    return !segment.empty() && segment.find_first_not_of("0123456789") == std::string::npos;
  if (pattern == "{}.md")
    return segment.size() > 3 && segment.ends_with(".md");
  return pattern == the_rest || pattern == segment;
}

struct plain_route {
  enum class fit : std::uint8_t { none, below, exact };

  std::string host;
  segments pattern;
  bool is_prefix = false;
  bool ends_in_slash = false; ///< Only a prefix does.
  method_set methods = 0;
  int age = 0;
  dispatch::route_ptr real = {};

  [[nodiscard]] std::string text() const {
    std::string whole;
    for (std::size_t i = 0; auto segment : pattern)
      whole +=
          '/' + (segment.starts_with('{') ? segment.insert(1, 'v' + std::to_string(i++)) : segment);
    return ends_in_slash ? whole + '/' : whole;
  }

  [[nodiscard]] fit fit_for(const segments& path) const {
    if (path.size() < pattern.size() ||
        !std::equal(pattern.begin(), pattern.end(), path.begin(), fits))
      return fit::none;
    if (path.size() == pattern.size())
      return ends_in_slash ? fit::none : fit::exact;
    if (is_prefix)
      return fit::below;
    return pattern.back() == the_rest ? fit::exact : fit::none;
  }

  /// The greatest wins.
  [[nodiscard]] auto rank_for(const segments& path) const {
    const auto is_exact = fit_for(path) == fit::exact;
    std::vector<bool> literals(8);
    for (std::size_t i = 0; i < pattern.size(); ++i)
      literals[i] = !pattern[i].starts_with('{');
    return std::tuple{!host.empty(),
                      is_exact,
                      is_exact ? 0 : pattern.size(),
                      literals,
                      is_exact ? 0 : text().size(),
                      age};
  }
};

class trial {
public:
  explicit trial(unsigned seed) : random_{seed} {}

  void change_a_route() {
    if (!routes_.empty() && below(4) == 0) {
      std::swap(routes_[below(routes_.size())], routes_.back());
      table_.remove(routes_.back().real);
      return routes_.pop_back();
    }
    plain_route made{one_of({"", "", "", "shop"}), {}, below(2) == 0};
    made.ends_in_slash = made.is_prefix && below(2) == 0;
    made.pattern.resize(below(3) + (made.ends_in_slash ? 0 : 1));
    for (auto& segment : made.pattern)
      segment = one_of({"a", "a", "7", "x.md", "{}", "{}", "{:[0-9]+}", "{}.md"});
    if (!made.is_prefix && below(6) == 0)
      made.pattern.back() = one_of({std::string{the_rest}, ""});
    made.methods = static_cast<method_set>(1 + below(3));
    made.age = --youngest_;

    const auto trigger = std::make_shared<http_trigger>();
    trigger->meta.key.name = std::to_string(100'000 - made.age);
    trigger->spec.host = made.host;
    trigger->spec.path = path_template{made.text(), made.is_prefix};
    trigger->spec.methods = made.methods;
    made.real = std::make_shared<const dispatch::route>(dispatch::route{trigger, {}});
    table_.add(made.real);
    routes_.push_back(std::move(made));
  }

  /// Returns what went wrong, if anything.
  std::string ask() {
    segments path(1 + below(4));
    for (auto& segment : path)
      segment = one_of({"a", "a", "7", "x.md", "b", ""});
    const auto host = one_of({"shop", "other"});
    const auto method = static_cast<method_set>(1 + below(2));
    const plain_route* best = nullptr;
    auto is_path_known = false;
    for (const auto& one : routes_) {
      if ((!one.host.empty() && one.host != host) || one.fit_for(path) == plain_route::fit::none)
        continue;
      is_path_known = true;
      if ((one.methods & method) != 0 &&
          (best == nullptr || one.rank_for(path) > best->rank_for(path)))
        best = &one;
    }

    const auto text = '/' + join(path, "/");
    request_path parsed;
    CAF_REQUIRE(parsed.assign(text));
    const auto match = table_.match(host, parsed, method);
    matches += match.found != nullptr ? 1 : 0;
    if (match.found == (best != nullptr ? best->real.get() : nullptr) &&
        match.path_known == is_path_known)
      return "";
    return text + " went to " +
           (match.found != nullptr ? match.found->trigger->spec.path.text() : "none") +
           ", and not to " + (best != nullptr ? best->text() : "none");
  }

  int matches = 0;

private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string one_of(const segments& choices) { return choices[below(choices.size())]; }

  std::mt19937 random_;
  dispatch::route_table table_;
  std::vector<plain_route> routes_;
  int youngest_ = 0;
};

} // namespace

CAF_TEST(the_table_agrees_with_the_rules_after_every_change) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    trial routes{seed};
    for (int step = 0; step < 1000; ++step) {
      if (step % 10 == 0)
        routes.change_a_route();
      if (const auto fault = routes.ask(); !fault.empty())
        CAF_FAIL("with seed " << seed << ", " << fault);
    }
    CAF_CHECK_GREATER(routes.matches, 200);
  }
}
