#include "messages/resources.hpp"

#include "messages/specs/readers.hpp"

#include <algorithm>

namespace troupe {

namespace {

bool is_label_value(std::string_view text) {
  const auto allowed = [](char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
  };
  return text.empty() ||
         (text.size() <= 63 && is_alphanumeric(text.front()) && is_alphanumeric(text.back()) &&
          std::all_of(text.begin(), text.end(), allowed));
}

bool is_qualified_name(std::string_view key) {
  const auto slash = key.find('/');
  const auto name = key.substr(slash + 1);
  return !name.empty() && is_label_value(name) &&
         (slash == std::string_view::npos || is_dns_subdomain(key.substr(0, slash)));
}

object_meta read_meta(const field& json, kind what, platform where) {
  object_meta meta;
  meta.key = {json["namespace"].label(), json["name"].required().text()};
  if (info_of(what).has_status() ? !is_dns_label(meta.key.name) : !is_dns_subdomain(meta.key.name))
    json["name"].invalid(info_of(what).has_status() ? label_rule : subdomain_rule);
  meta.uid = json["uid"].text();
  meta.resource_version = json["resourceVersion"].text();
  meta.created = json["creationTimestamp"].text();
  meta.generation = json["generation"].number().value_or(0);
  if (where == platform::machine)
    for (const auto* key : {"finalizers", "ownerReferences"})
      json[key].ignored_if_set(
          "is not supported on one machine: a delete takes this object at once, and no other");
  meta.labels = specs::read_labels(json["labels"]);
  meta.annotations = specs::read_tags(json["annotations"]);
  return meta;
}

template <class Read>
any_resource parse(kind what, std::string_view json, platform where, Read read_spec) {
  resource<std::invoke_result_t<Read, field, object_meta>> result;
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const auto problem = parser.parse(json.data(), json.size()).get(root)) {
    result.findings.push_back({finding::severity::invalid, "JSON", error_message(problem)});
    return result;
  }
  const field object{root, result.findings};
  result.meta = read_meta(object["metadata"], what, where);
  if (info_of(what).has_status())
    object["spec"].required();
  result.spec = read_spec(object, result.meta);
  return result;
}

} // namespace

string_map specs::read_tags(const field& json) {
  string_map tags;
  for (const auto& [key, value] : json.members()) {
    if (!is_qualified_name(key))
      value.invalid("a key must look like 'team' or 'example.com/team'");
    tags[key] = value.text();
  }
  return tags;
}

string_map specs::read_labels(const field& json) {
  auto labels = read_tags(json);
  for (const auto& [key, value] : json.members())
    if (!is_label_value(value.text()))
      value.invalid("a label's value must be at most 63 letters, digits, '-', '_' and '.'");
  return labels;
}

std::string specs::read_reference(const field& reference, const object_meta& owner) {
  if (const auto ns = reference["namespace"].text(); !ns.empty() && ns != owner.key.ns)
    reference["namespace"].invalid("must be empty or the object's own namespace, " + owner.key.ns);
  auto name = reference["name"].text();
  if (!name.empty() && !is_dns_subdomain(name))
    reference["name"].invalid(subdomain_rule);
  return name;
}

const finding* resource_base::blocker() const {
  const auto gravest = std::max_element(findings.begin(), findings.end(),
                                        [](auto& a, auto& b) { return a.level < b.level; });
  return gravest == findings.end() || gravest->level == finding::severity::ignored ? nullptr
                                                                                   : &*gravest;
}

const resource_base& base_of(const any_resource& object) {
  return std::visit([](const resource_base& base) -> const resource_base& { return base; }, object);
}

any_resource parse_resource(kind what, std::string_view json, platform where) {
  const auto parse_with = [&](auto read_spec) { return parse(what, json, where, read_spec); };
  switch (what) {
  case kind::environment:
    return parse_with(
        [&](auto&& object, auto&&) { return specs::read_environment(object["spec"], where); });
  case kind::package:
    return parse_with(specs::read_package);
  case kind::secret:
    return parse_with([](auto&& object, auto&&) { return specs::read_secret(object); });
  case kind::config_map:
    return parse_with([](auto&& object, auto&&) { return specs::read_config_map(object); });
  case kind::function:
    return parse_with([&](auto&& object, auto&& meta) {
      return specs::read_function(object["spec"], meta, where);
    });
  case kind::http_trigger:
    return parse_with(
        [&](auto&& object, auto&&) { return specs::read_trigger(object["spec"], where); });
  case kind::canary:
    return parse_with(specs::read_canary);
  default:
    return parse_with([&](auto&& object, auto&& meta) {
      return specs::read_event_trigger(what, object["spec"], meta, where);
    });
  }
}

} // namespace troupe
