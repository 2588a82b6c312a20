#include "api/selector.hpp"

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace troupe::api {

selector::selector(std::string_view labels, std::string_view fields)
    : labels_{parse(labels)}, fields_{parse(fields)} {
  for (const auto& one : fields_)
    if (one.key != "metadata.name" && one.key != "metadata.namespace")
      throw error{errc::bad_request,
                  "the field selector '" + one.key +
                      "' is not supported; use metadata.name or metadata.namespace"};
}

bool selector::matches(const stored_object& object) const {
  for (const auto& one : fields_)
    if (!one.holds_for(one.key == "metadata.name" ? object.key.name : object.key.ns))
      return false;
  if (labels_.empty())
    return true;
  const auto parsed = parse_json_parts(object.json, {{"metadata", "labels"}});
  const auto& labels = members_at(parsed, {"metadata", "labels"});
  return std::all_of(labels_.begin(), labels_.end(), [&](const requirement& one) {
    return one.holds_for(labels.contains(one.key) ? std::optional{text_at(labels, {one.key})}
                                                  : std::nullopt);
  });
}

bool selector::requirement::holds_for(const std::optional<std::string>& value) const {
  const auto found =
      value && (values.empty() || std::find(values.begin(), values.end(), *value) != values.end());
  return found != negated;
}

std::vector<selector::requirement> selector::parse(std::string_view text) {
  static const RE2 one_requirement{
      R"(\s*(!?)\s*([\w./-]+)(?:\s*(==|!=|=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.,\s-]*)\))?\s*(?:,|$))"};
  std::vector<requirement> all;
  for (re2::StringPiece rest{trim(text)}; !rest.empty();) {
    auto& next = all.emplace_back();
    std::string bang;
    std::string comparison;
    std::string value;
    std::string membership;
    std::string set;
    const auto is_valid = RE2::Consume(&rest, one_requirement, &bang, &next.key, &comparison,
                                       &value, &membership, &set);
    if (!is_valid || (!bang.empty() && !(comparison + membership).empty()))
      throw error{errc::bad_request, "cannot read the selector '" + std::string{text} +
                                         "'; write it like 'tier=web,team in (a,b),!legacy'"};
    next.negated = !bang.empty() || comparison == "!=" || membership == "notin";
    if (!comparison.empty())
      next.values.push_back(value);
    if (!membership.empty())
      for (const auto member : split(set, ','))
        next.values.emplace_back(trim(member));
  }
  return all;
}

} // namespace troupe::api
