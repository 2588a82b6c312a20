#include "net/proxy/other_readings.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

/// Whether a server could read the path as another one.
bool is_ambiguous(std::string_view path) {
  char before = 0;
  for (const char c : path) {
    if (to_lower(c) != c || c == '%' || c == ';' || c == '\\' || c == '#' ||
        (before == '/' && (c == '/' || c == '.')))
      return true;
    before = c;
  }
  return path.size() > 1 && before == '/';
}

bool share_a_function(const http_trigger& a, const http_trigger& b) {
  const auto function_of = [](const weighted_function& one) {
    return split_qualified(one.name).first;
  };
  return a.meta.key.ns == b.meta.key.ns &&
         std::ranges::find_first_of(a.spec.functions, b.spec.functions, {}, function_of,
                                    function_of) != a.spec.functions.end();
}

} // namespace

std::vector<const dispatch::route*> routes_of_other_readings(const dispatch::route_table& table,
                                                             const dispatch::route& found,
                                                             std::string_view method,
                                                             const request_target& target,
                                                             std::uint16_t default_port) {
  std::vector<const dispatch::route*> others;
  const auto is_head =
      equal_ignoring_case(method, "HEAD"); // Apps serve it with their code for GET.
  if (!is_head && !table.has_capitals() && !is_ambiguous(target.path))
    return others;
  const auto consider = [&](const std::string& reading, std::size_t least_depth) {
    request_path path;
    const auto* meant = path.assign(reading, false)
                            ? table
                                  .match(target.host, path, method_bit(is_head ? "GET" : method),
                                         default_port, dispatch::letter_case::is_ignored)
                                  .found
                            : nullptr;
    if (meant != nullptr && meant != &found && meant->trigger->spec.path.depth() >= least_depth &&
        share_a_function(*meant->trigger, *found.trigger) && std::ranges::count(others, meant) == 0)
      others.push_back(meant);
  };
  const auto has_last_slash = target.path.ends_with('/');
  for (const auto resolves_parents : {true, false}) {
    const auto bare = normalized_path(target.path, resolves_parents);
    const auto slashed = bare == "/" ? bare : bare + '/';
    consider(has_last_slash ? slashed : bare, 0);
    // An app may ignore a last slash. That must not put a public `/hook/` under the guard of `/`.
    consider(has_last_slash ? bare : slashed, found.trigger->spec.path.depth() + 1);
  }
  return others;
}

} // namespace troupe::net
