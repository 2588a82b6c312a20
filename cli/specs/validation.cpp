#include "cli/specs/validation.hpp"

#include "cli/client.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/routes.hpp"
#include "cli/output.hpp"
#include "resources/routes.hpp"
#include "resources/versions.hpp"

#include <algorithm>
#include <set>

namespace troupe::cli {

namespace {

using object_id = std::pair<kind, object_key>;

bool is_invalid(const finding& found) {
  return found.level == finding::severity::invalid;
}

bool says_more_than_a_name(const json::value& container) {
  const auto& members = members_at(container, {});
  return std::any_of(members.begin(), members.end(), [](const auto& one) {
    return one.key() != "name" && one.value() != "" && one.value() != json::object{};
  });
}

void warn_of_pitfalls(const spec_object& one) {
  const auto& spec = value_at(one.source.object, {"spec"});
  const auto warn_at = [&](const char* field, const char* message) {
    warn(one.source.locate(field, message));
  };
  if (one.what == kind::http_trigger && !text_at(spec, {"method"}).empty())
    warn_at("spec.method", "is deprecated; write methods");
  if (const auto size = number_at(spec, {"poolsize"});
      size != 0 && size != 3 && number_at(spec, {"version"}) < 3)
    warn_at("spec.poolsize", "counts only with version 3; older versions keep 3 workers");
  const auto& containers = items_at(spec, {"runtime", "podspec", "containers"});
  if (says_more_than_a_name(value_at(spec, {"runtime", "container"})) &&
      std::any_of(containers.begin(), containers.end(), says_more_than_a_name))
    warn_at("spec.runtime.podspec", "is given as well as container, and wins where they differ");
  constexpr int usual_start_seconds = 120;
  if (const auto limit =
          number_at(spec, {"InvokeStrategy", "ExecutionStrategy", "SpecializationTimeout"});
      limit > 0 && limit < usual_start_seconds)
    warn_at("spec.InvokeStrategy.ExecutionStrategy.SpecializationTimeout",
            "is below the usual 120 s, which a cold start may need");
}

} // namespace

std::shared_ptr<const resource_base> read_spec(kind what, json::object object,
                                               std::optional<capabilities> can) {
  for (const auto* part : {"source", "deployment"})
    if (!upload_in(object, part).empty())
      object_at(object, {"spec"})[part] = reference_to_stored(std::string(64, '0'));
  const auto text = json::serialize(object);
  if (can)
    return parse_resource(what, text, *can);
  auto read = parse_resource(what, text, machine_capabilities);
  std::erase_if(read->findings, std::not_fn(is_invalid));
  return read;
}

void check_fields(spec_folder& specs, std::optional<capabilities> can) {
  std::map<object_id, std::string> files;
  for (const auto& one : specs.objects) {
    const auto& source = one.source;
    const auto read = read_spec(one.what, source.object, can);
    for (const auto& found : read->findings) {
      if (is_invalid(found)) {
        specs.problems.push_back(source.locate(found.field, found.message));
      } else {
        warn(source.locate(found.field, found.message));
        skip_warning(found.text());
      }
    }
    if (const auto [first, is_new] =
            files.emplace(object_id{one.what, key_of(source.object)}, source.file());
        !is_new)
      specs.problems.push_back(
          source.locate("metadata.name", noun_of(one.what) + " '" + name_of(source.object) +
                                             "' is already defined in " + first->second));
    for (const std::string part : {"source", "deployment"})
      if (const auto upload = upload_in(source.object, part.c_str());
          !upload.empty() && !specs.uploads.contains(upload))
        specs.problems.push_back(source.locate("spec." + part + ".url",
                                               "no ArchiveUploadSpec is named '" + upload + "'"));
    warn_of_pitfalls(one);
  }
}

void check_routes(spec_folder& specs) {
  std::map<std::string, std::vector<std::pair<method_set, const document*>>> by_address;
  for (const auto& [what, source] : specs.objects) {
    if (what != kind::http_trigger)
      continue;
    const auto route = read_route(source.object);
    if (route.blocker() != nullptr)
      continue;
    const auto methods = route.spec.methods;
    auto& rivals = by_address[address_of(route.spec)];
    for (const auto& [theirs, other] : rivals)
      if ((theirs & methods) != 0)
        specs.problems.push_back(
            source.locate("spec", "has the host, path and a method of trigger '" +
                                      name_of(other->object) + "' in " + other->file()));
    rivals.emplace_back(methods, &source);
  }
}

void check_references(spec_folder& specs) {
  std::set<object_id> defined;
  std::set<object_id> used;
  std::set<std::string> used_uploads;
  for (const auto& [what, source] : specs.objects) {
    const auto key = key_of(source.object);
    defined.emplace(what, key);
    for (const auto& [other, name] : references_of(what, source.object))
      used.emplace(other, object_key{key.ns, name});
    used_uploads.insert(
        {upload_in(source.object, "source"), upload_in(source.object, "deployment")});
  }

  for (const auto& [name, upload] : specs.uploads)
    if (!used_uploads.contains(name))
      specs.problems.push_back(
          upload.locate("name", "no package uses the archive '" + name + "'; remove it"));

  for (const auto& one : specs.objects) {
    const auto& source = one.source;
    const auto key = key_of(source.object);
    const auto lack_of = [&](kind what, const std::string& name) {
      return defined.contains({what, {key.ns, name}})
                 ? ""
                 : "the specs have no " + noun_of(what) + " '" + name + "' in namespace " + key.ns;
    };
    for (const auto& [what, name] : references_of(one.what, source.object)) {
      const auto lack = lack_of(what, name);
      if (!lack.empty() && what == kind::package)
        specs.problems.push_back(source.locate("spec.package.packageref.name", lack));
      if (!lack.empty() && what == kind::environment)
        warn(source.locate("spec.environment.name", lack));
    }
    for (const auto& [field, name] : functions_named(one.what, source.object))
      if (const auto lack = lack_of(kind::function, name);
          !lack.empty() &&
          (one.what != kind::canary || !lack_of(kind::function, function_of_version(name)).empty()))
        specs.problems.push_back(source.locate(field, lack));
    if (one.what == kind::package && !used.contains({kind::package, key}))
      warn(source.locate("metadata.name", "no function uses the package '" + key.name + "'"));
  }
}

} // namespace troupe::cli
