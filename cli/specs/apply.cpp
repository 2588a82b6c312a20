#include "cli/specs/apply.hpp"

#include "base/text.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/routes.hpp"
#include "cli/objects/timers.hpp"
#include "cli/output.hpp"
#include "cli/specs/commit_label.hpp"
#include "cli/specs/validation.hpp"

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

apply_options apply_options::from(const arguments& args) {
  return {.namespaces = args.is_on("force-namespace") ? placement::forced : placement::if_unset,
          .checks_references = !args.has("validation") || args.is_on("validation"),
          .takes_over = args.is_on("allowconflicts"),
          .labels_commits = args.is_on("commitlabel"),
          .deletes = args.is_on("delete"),
          .is_dry_run = args.is_on("dry-run")};
}

void check_specs(const apply_options& options, spec_folder& specs, const std::string& ns,
                 std::optional<capabilities> can) {
  const auto is_whole = specs.problems.empty();
  for (auto& [what, source] : specs.objects)
    place_in(ns, options.namespaces, what, source.object);
  check_fields(specs, can);
  check_routes(specs);
  // A file that cannot be read would make what it holds look missing.
  if (is_whole && options.checks_references)
    check_references(specs);
  for (const auto& [name, upload] : specs.uploads) {
    try {
      (void)specs.files_of(upload);
    } catch (const std::exception& thrown) {
      specs.problems.push_back(upload.locate("include", thrown.what()));
    }
  }
}

spec_application::spec_application(apply_options options, client node, spec_folder specs)
    : options_{options}, node_{std::move(node)}, specs_{std::move(specs)}, changes_{node_} {
  const auto* consequence = options_.refusal;
  check_specs(options_, specs_, node_.ns(), node_.can());
  refuse_if_any(specs_.problems, consequence);

  commit_labels commits;
  for (auto& one : specs_.objects) {
    auto& object = one.source.object;
    object = as_authored(one.what, object);
    auto& notes = object_at(object, {"metadata", "annotations"});
    notes["fission-name"] = text_at(specs_.config.value().object, {"name"});
    notes[owner_annotation] = specs_.owner_uid();
    if (options_.labels_commits)
      object_at(object, {"metadata", "labels"})["commit"] = commits.of(one.source.file());
    if (one.what == kind::package)
      resolve_uploads(one);
  }
  refuse_if_any(specs_.problems, consequence);
  for (auto& one : specs_.objects)
    plan(one);
  refuse_if_any(specs_.problems, consequence);
  if (options_.deletes)
    plan_deletions();
  check_routes();
  refuse_if_any(specs_.problems, consequence);
}

void spec_application::check_routes() {
  const auto conflicts = conflicts_in(node_, changes_.steps());
  for (const auto& [what, source] : specs_.objects)
    if (const auto found = conflicts.find(key_of(source.object));
        what == kind::http_trigger && found != conflicts.end())
      specs_.problems.push_back(source.locate(
          "spec", found->second + ", so one of the two would never be called; give each a host or "
                                  "path of its own, or delete the other"));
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
        archives_.emplace(name, !options_.zips_lone_files && files.size() == 1 &&
                                        fs::is_regular_file(first)
                                    ? local_archive{first}
                                    : local_archive{files});
      }
    } catch (const std::exception& thrown) {
      specs_.problems.push_back(upload.locate("include", thrown.what()));
      continue;
    }
    const auto& archive = archives_.at(name);
    object_at(object, {"spec"})[part] = archive.reference();
    if (!archive.file_name().empty())
      object_at(object, {"metadata", "annotations"})[source_name_annotation] = archive.file_name();
  }
}

void spec_application::plan(spec_object& one) {
  const auto& source = one.source;
  const auto key = key_of(source.object);
  if (const auto* stored = changes_.existing(one.what, key);
      stored != nullptr && !options_.takes_over &&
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
  refuse_if_any(specs_.unknown_kinds,
                "--delete cannot tell what these stand for, and nothing was applied");
  std::set<std::pair<kind, object_key>> wanted;
  // Delete only in these namespaces: the same specs may be applied to staging and production.
  std::set<std::string> namespaces{node_.ns()};
  for (const auto& [what, source] : specs_.objects) {
    wanted.emplace(what, key_of(source.object));
    namespaces.insert(key_of(source.object).ns);
  }
  for (auto& owned : owned_objects(node_, specs_.owner_uid(), namespaces, false))
    if (!wanted.contains({owned.what, key_of(owned.object)}))
      changes_.add(std::move(owned));
}

void spec_application::carry_out(const interruption& check) {
  const auto is_dry_run = options_.is_dry_run;
  std::vector<std::string> problems;

  if (!options_.keeps_state)
    changes_.refuse_to_remove_state();
  if (!is_dry_run) {
    for (const auto& [name, archive] : archives_)
      archive.store(node_);
    changes_.retry_failed_builds();
    problems = changes_.carry_out(check);
  }
  if (!options_.is_quiet && !changes_.report(is_dry_run) && problems.empty())
    say("Everything up to date.");
  for (const auto& one : changes_.steps())
    if (!options_.is_quiet && one.what == kind::time_trigger &&
        (one.does == action::create || one.does == action::update))
      say_next_times(node_, one.object);
  refuse_if_any(problems, "not all was applied");
}

void spec_application::await_builds(const interruption& check) const {
  std::vector<std::string> failures;
  for (const auto& [what, source] : specs_.objects) {
    const auto key = key_of(source.object);

    try {
      if (what == kind::package && has_archive(source.object, "source"))
        await_build(node_.in(key.ns), key.name, check);
    } catch (const error& problem) {
      if (problem.code() != errc::load_failed)
        throw;
      failures.emplace_back(problem.what());
    }
  }
  refuse_if_any(failures, options_.build_failure);
}

void spec_application::warn_of_unready(kind what) const {
  std::map<std::string, std::set<std::string>> ours; // By namespace.
  for (const auto& one : specs_.objects)
    if (const auto key = key_of(one.source.object); one.what == what)
      ours[key.ns].insert(key.name);
  for (const auto& [ns, names] : ours)
    for (const auto& object : node_.in(ns).list(what))
      if (const auto& ready = condition_of(object, "Ready");
          names.contains(name_of(object)) && text_at(ready, {"status"}) == "False")
        warn(noun_of(what) + " '" + name_of(object) +
             "' is not ready: " + text_at(ready, {"message"}));
}

std::vector<rollout::step> owned_objects(const client& node, const std::string& uid,
                                         const std::set<std::string>& namespaces,
                                         bool is_everywhere) {
  std::map<std::pair<kind, object_key>, json::object> found;
  for (const auto& info : all_kinds()) {
    const auto add = [&](const json::array& objects) {
      for (const auto& object : objects)
        if (text_at(object, {"metadata", "annotations", owner_annotation}) == uid)
          found[{info.id, key_of(object.as_object())}] = object.as_object();
    };
    if (!info.has_status() || info.id == kind::version || !node.knows(info.id))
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
