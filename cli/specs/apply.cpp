#include "cli/specs/apply.hpp"

#include "cli/objects/references.hpp"
#include "cli/output.hpp"
#include "cli/specs/commit_label.hpp"
#include "cli/specs/validation.hpp"
#include "messages/text.hpp"

#include <re2/re2.h>

namespace troupe::cli {

namespace {

using action = rollout::action;

/// The first field that a server's refusal names.
std::string field_in(const std::string& message) {
  static const RE2 path{R"(\b((?:spec|metadata)(?:[.\[][\w\]]+)+))"};
  std::string field;
  RE2::PartialMatch(message, path, &field);
  return field;
}

} // namespace

void check_specs(const arguments& args, spec_folder& specs, const std::string& ns,
                 std::optional<platform> where) {
  const auto is_whole = specs.problems.empty();
  for (auto& [what, source] : specs.objects)
    place_in(ns, args.is_on("force-namespace") ? placement::forced : placement::if_unset, what,
             source.object);
  check_fields(specs, where);
  // A file that cannot be read would make what it holds look missing.
  if (is_whole && (!args.has("validation") || args.is_on("validation")))
    check_references(specs);
  for (const auto& [name, upload] : specs.uploads) {
    try {
      (void)specs.files_of(upload);
    } catch (const std::exception& thrown) {
      specs.problems.push_back(upload.locate("include", thrown.what()));
    }
  }
}

spec_application::spec_application(const arguments& args, client node, spec_folder specs)
    : args_{args}, node_{std::move(node)}, specs_{std::move(specs)}, changes_{node_} {
  constexpr const char* consequence = "the specs have errors, and nothing was applied";
  check_specs(args_, specs_, node_.ns(), node_.where());
  refuse_if_any(specs_.problems, consequence);

  commit_labels commits;
  for (auto& one : specs_.objects) {
    auto& object = one.source.object;
    object = as_authored(one.what, object);
    auto& notes = object_at(object, {"metadata", "annotations"});
    notes["fission-name"] = text_at(specs_.config.value().object, {"name"});
    notes[owner_annotation] = specs_.owner_uid();
    if (args_.is_on("commitlabel"))
      object_at(object, {"metadata", "labels"})["commit"] = commits.of(one.source.file());
    if (one.what == kind::package)
      resolve_uploads(one);
  }
  refuse_if_any(specs_.problems, consequence);
  for (auto& one : specs_.objects)
    plan(one);
  refuse_if_any(specs_.problems, consequence);
  if (args_.is_on("delete"))
    plan_deletions();
}

void spec_application::resolve_uploads(spec_object& package) {
  auto& object = package.source.object;
  for (const std::string part : {"source", "deployment"}) {
    const auto name = upload_in(object, part.c_str());
    if (name.empty())
      continue;
    const auto& upload = specs_.uploads.at(name);
    try {
      if (!archives_.contains(name)) {
        const auto files = specs_.files_of(upload);
        const auto& first = files.begin()->second;
        archives_.emplace(name, files.size() == 1 && fs::is_regular_file(first)
                                    ? local_archive{first}
                                    : local_archive{files});
      }
    } catch (const std::exception& thrown) {
      specs_.problems.push_back(upload.locate("include", thrown.what()));
      continue;
    }
    const auto& archive = archives_.at(name);
    object_at(object, {"spec"})[part] = archive.reference();
    if (part == "deployment" && !archive.file_name().empty())
      object_at(object, {"metadata", "annotations"})[source_name_annotation] = archive.file_name();
  }
}

void spec_application::plan(spec_object& one) {
  const auto& source = one.source;
  const auto key = key_of(source.object);
  if (const auto* stored = changes_.existing(one.what, key);
      stored != nullptr && !args_.is_on("allowconflicts") &&
      text_at(*stored, {"metadata", "annotations", owner_annotation}) != specs_.owner_uid()) {
    specs_.problems.push_back(
        source.locate("metadata.name", noun_of(one.what) + " '" + key.name +
                                           "' already exists, and belongs to no or other specs; "
                                           "rename it, or take it over with --allowconflicts"));
    return;
  }
  try {
    changes_.add(changes_.compare(one.what, source.object));
    for (const auto& [what, name] : references_of(one.what, source.object))
      if (!info_of(what).has_status() && changes_.existing(what, {key.ns, name}) == nullptr)
        warn(source.locate("spec." + std::string{info_of(what).plural},
                           std::string{info_of(what).name} + " '" + name +
                               "' does not exist in namespace " + key.ns));
  } catch (const error& problem) {
    if (problem.code() == errc::unavailable)
      throw;
    const std::string message = problem.what();
    const auto field = field_in(message);
    const auto start = field.empty() ? std::string::npos : message.find(field + ": ");
    specs_.problems.push_back(source.locate(
        field, start == std::string::npos ? message : message.substr(start + field.size() + 2)));
  }
}

void spec_application::plan_deletions() {
  refuse_if_any(specs_.strangers,
                "--delete cannot tell what these stand for, and nothing was applied");
  std::set<std::pair<kind, object_key>> wanted;
  // Not elsewhere: the same specs may be applied to staging and to production.
  std::set<std::string> namespaces{node_.ns()};
  for (const auto& [what, source] : specs_.objects) {
    wanted.emplace(what, key_of(source.object));
    namespaces.insert(key_of(source.object).ns);
  }
  for (auto& owned : owned_objects(node_, specs_.owner_uid(), namespaces, false))
    if (!wanted.contains({owned.what, key_of(owned.object)}))
      changes_.add(std::move(owned));
}

void spec_application::carry_out() {
  const auto is_dry_run = args_.is_on("dry-run");
  std::vector<std::string> problems;

  if (!is_dry_run) {
    for (const auto& [name, archive] : archives_)
      archive.store(node_);
    changes_.retry_failed_builds();
    problems = changes_.carry_out();
  }
  if (!changes_.report(is_dry_run) && problems.empty())
    say("Everything up to date.");
  refuse_if_any(problems, "not all was applied");
}

void spec_application::await_builds(const interruption& check) const {
  std::vector<std::string> failures;
  std::map<std::pair<kind, std::string>, std::set<std::string>> serving; // By namespace.
  for (const auto& [what, source] : specs_.objects) {
    const auto key = key_of(source.object);
    if (what == kind::function || what == kind::http_trigger)
      serving[{what, key.ns}].insert(key.name);
    try {
      if (what == kind::package && has_archive(source.object, "source"))
        await_build(node_.in(key.ns), key.name, check);
    } catch (const error& problem) {
      if (problem.code() != errc::load_failed)
        throw;
      failures.emplace_back(problem.what());
    }
  }
  refuse_if_any(failures, "the specs are applied, but not all could be built");
  for (const auto& [group, names] : serving)
    for (const auto& object : node_.in(group.second).list(group.first))
      if (const auto& ready = condition_of(object, "Ready");
          names.contains(name_of(object)) && text_at(ready, {"status"}) == "False")
        warn(noun_of(group.first) + " '" + name_of(object) +
             "' is not ready: " + text_at(ready, {"message"}));
}

std::vector<rollout::step> owned_objects(const client& node, const std::string& uid,
                                         const std::set<std::string>& namespaces,
                                         bool is_everywhere) {
  std::map<std::pair<kind, object_key>, json::object> found;
  for (const auto& info : all_kinds) {
    const auto add = [&](const json::array& objects) {
      for (const auto& object : objects)
        if (text_at(object, {"metadata", "annotations", owner_annotation}) == uid)
          found[{info.id, key_of(object.as_object())}] = object.as_object();
    };
    if (!info.has_status())
      continue;
    if (is_everywhere)
      add(node.list_visible(info.id));
    for (const auto& ns : namespaces)
      add(node.in(ns).list(info.id));
  }
  std::vector<rollout::step> steps;
  steps.reserve(found.size());
  for (auto& [id, object] : found)
    steps.push_back({action::remove, id.first, std::move(object)});
  return steps;
}

} // namespace troupe::cli
