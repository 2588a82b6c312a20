#include "resources/resources.hpp"

#include "resources/specs/readers.hpp"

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

object_meta read_meta(const field& json, kind what, capabilities can) {
  object_meta meta;
  meta.key = {json["namespace"].label(), json["name"].required().text()};
  const auto is_label = info_of(what).has_status() && info_of(what).role != kind_role::history;
  if (is_label ? !is_dns_label(meta.key.name) : !is_dns_subdomain(meta.key.name))
    json["name"].invalid(is_label ? label_rule : subdomain_rule);
  meta.uid = json["uid"].text();
  meta.resource_version = json["resourceVersion"].text();
  meta.created = json["creationTimestamp"].text();
  meta.generation = json["generation"].number().value_or(0);
  if (!can.cascade_deletes)
    for (const auto* key : {"finalizers", "ownerReferences"})
      json[key].ignored_if_set(
          "is not supported on one machine: a delete takes this object at once, and no other");
  meta.labels = specs::read_labels(json["labels"]);
  meta.annotations = specs::read_tags(json["annotations"]);
  return meta;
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
  const auto worst = std::max_element(findings.begin(), findings.end(),
                                      [](auto& a, auto& b) { return a.level < b.level; });
  return worst == findings.end() || worst->level == finding::severity::ignored ? nullptr : &*worst;
}

void specs::read_object(kind what, std::string_view json, capabilities can, resource_base& result,
                        const std::function<void(const spec_input&)>& read_spec) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const auto problem = parser.parse(json.data(), json.size()).get(root)) {
    result.findings.push_back({finding::severity::invalid, "JSON", error_message(problem)});
    return;
  }
  const field object{root, result.findings};
  result.meta = read_meta(object["metadata"], what, can);
  if (info_of(what).has_status())
    object["spec"].required();
  read_spec({object, result.meta, can});
}

} // namespace troupe
