#include "api/admin/paging.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace troupe::api {

paging::paging(const request& call, std::size_t usual_limit)
    : offset{std::min(call.number("offset"), all)},
      limit{call.parameter("limit").empty() ? usual_limit : std::min(call.number("limit"), all)},
      ns{call.parameter("namespace")}, search{call.parameter("search")} {
  if (limit == 0)
    limit = all;
}

bool paging::admits(const object_key& key, std::string_view more) const {
  return (ns.empty() || key.ns == ns) &&
         (search.empty() || is_found_in(key.text()) || is_found_in(more));
}

bool paging::is_found_in(std::string_view text) const {
  return search.empty() || !std::ranges::search(text, search, {}, to_lower, to_lower).empty();
}

std::string searched_text(const json::object& row) {
  std::string text;
  for (const auto* field : {"environment", "state", "version", "reason", "message"})
    text += text_at(row, {field}) + '\n';
  return text;
}

std::vector<std::string> chosen(const request& call, std::string_view name,
                                const std::vector<std::string>& choices) {
  auto values = call.list(name);
  const auto odd =
      std::ranges::find_if(values, [&](const auto& one) { return !is_among(choices, one); });
  if (odd != values.end())
    throw error{errc::bad_request, std::string{name} + " must be one of " + join(choices, ", ") +
                                       ", not '" + *odd + "'"};
  return values;
}

bool is_among(const std::vector<std::string>& chosen, std::string_view value) {
  return chosen.empty() || std::find(chosen.begin(), chosen.end(), value) != chosen.end();
}

} // namespace troupe::api
