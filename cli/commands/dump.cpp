#include "cli/commands/commands.hpp"
#include "cli/dumps/fission.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/rollout.hpp"
#include "cli/output.hpp"
#include "messages/archive_url.hpp"
#include "messages/resources.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

json::array list_for_dump(const arguments& args, const client& node, kind what,
                          const std::string& labels = {}) {
  const auto is_everywhere = !args.has("namespace");
  try {
    return node.list(what, is_everywhere, labels);
  } catch (const error& problem) {
    if (problem.code() == errc::unsupported && what > kind::http_trigger)
      return {}; // An older Fission has no CRD for it.
    if (problem.code() == errc::forbidden && is_everywhere)
      refuse(std::string{problem.what()} + "; dump one namespace with --namespace");
    throw;
  }
}

/// A cluster has many secrets and config maps that are none of our business.
void read_configuration(const arguments& args, const client& node, kind what, snapshot& result) {
  std::map<object_key, json::object> found;
  const auto labels =
      node.where() == platform::cluster ? std::string{managed_label}.append("=true") : "";
  try {
    for (const auto& object : node.list(what, !args.has("namespace"), labels))
      found[key_of(object.as_object())] = object.as_object();
  } catch (const error& problem) {
    if (problem.code() != errc::forbidden)
      throw;
    report_loss("any " + noun_of(what) + " that nothing refers to, since you may not list them");
  }
  for (const auto& [user_kind, user] : result.objects)
    for (const auto& [needed, name] : references_of(user_kind, user))
      if (const object_key key{key_of(user).ns, name}; needed == what && !found.contains(key)) {
        if (auto object = node.in(key.ns).find(what, name))
          found[key] = std::move(*object);
        else
          report_loss(noun_of(what) + ' ' + key.text() + ", which does not exist");
      }
  for (const auto& [key, object] : found)
    result.objects.emplace_back(what, as_authored(what, object));
}

void read_installation(const arguments& args, const client& node, snapshot& result) {
  for (const auto& info : all_kinds)
    if (info.has_status())
      for (const auto& object : list_for_dump(args, node, info.id))
        if (info.id != kind::canary ||
            !std::get<canary>(parse_resource(info.id, json::serialize(object))).spec.has_ended)
          result.objects.emplace_back(info.id, as_authored(info.id, object.as_object()));
  for (const auto& [what, object] : result.objects)
    for (const auto* part : {"ingressconfig", "routeConfig"})
      if (const auto name = text_at(object, {"spec", part, "tls"}); !name.empty())
        report_loss("the TLS secret '" + name + "', which is in the installation's own namespace");
  read_configuration(args, node, kind::config_map, result);
  if (!args.is_on("no-secrets"))
    read_configuration(args, node, kind::secret, result);
}

void report_unread_configuration(const snapshot& result) {
  for (const auto& [user_kind, user] : result.objects)
    for (const auto& [what, name] : references_of(user_kind, user))
      if (!info_of(what).has_status())
        report_loss(noun_of(what) + " '" + name + "', which a controller does not show");
}

/// Archives at other URLs stay where they are.
void fetch_archive(json::object& archive, const storage_reader& ours,
                   const storage_reader& fissions, snapshot& result) {
  const auto url = text_at(archive, {"url"});
  const auto start = url.find(archive_query);
  const auto id = archive_id_in(url);
  if (start == std::string::npos || (id && result.archive_ids().contains(*id)))
    return;
  auto response = id ? ours(std::string{archive_query} + *id) : fissions(url.substr(start));
  if (response.head().status != 200)
    refuse("its storage answered " + std::to_string(response.head().status));
  auto stored = result.add_archive(response, id.value_or(text_at(archive, {"checksum", "sum"})));
  if (!id)
    archive = std::move(stored);
}

void dump(const arguments& args) {
  snapshot result;
  storage_reader ours;
  storage_reader fissions;
  if (args.has("fission-url")) {
    read_controller(args.text("fission-url"), result);
    if (args.has("namespace"))
      std::erase_if(result.objects, [&](const auto& one) {
        return key_of(one.second).ns != args.text("namespace");
      });
    report_unread_configuration(result);
    ours = fissions = storage_behind(args.text("fission-url"));
  } else {
    const client node{args};
    read_installation(args, node, result);
    ours = [node](const std::string& target) { return node.send({.target = target}, never); };
    fissions = fission_storage(args);
  }

  std::vector<std::string> missing;
  for (auto& [what, object] : result.objects) {
    for (const std::string part : {"source", "deployment"}) {
      try {
        if (what == kind::package && value_at(object, {"spec", part}).is_object())
          fetch_archive(object_at(object, {"spec", part}), ours, fissions, result);
      } catch (const error& problem) {
        missing.push_back("the " + part + " of package " + key_of(object).text() + ": " +
                          problem.what());
      }
    }
  }
  std::stable_sort(result.objects.begin(), result.objects.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  auto file = args.text("file");
  if (!missing.empty() && fs::exists(file))
    file += ".incomplete"; // It must not replace a good backup.
  result.write(file);
  say("Saved " + std::to_string(result.objects.size()) + " objects and " +
      std::to_string(result.archive_ids().size()) + " archives to '" + file + "'");
  refuse_if_any(missing, "the dump is written, but these archives are not carried over");
}

} // namespace

command dump_command() {
  return {"dump",
          "Save every object and archive, of Troupe or of a Fission, in one file",
          {{"file,f", takes::text, "The file to write", "troupe-dump.zip"},
           {"no-secrets", takes::nothing, "Leave the secrets out"},
           {"fission-url", takes::text, "Read the controller of a Fission up to 1.19"}},
          dump,
          {},
          "troupe dump --file app.zip && troupe --kube-context prod restore --file app.zip"};
}

} // namespace troupe::cli
