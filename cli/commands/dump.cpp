#include "cli/commands/commands.hpp"
#include "cli/dumps/fission.hpp"
#include "cli/dumps/ledger_file.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/rollout.hpp"
#include "cli/output.hpp"
#include "cli/redactor.hpp"
#include "resources/archive_url.hpp"
#include "resources/resources.hpp"
#include "resources/versions.hpp"

#include "resources/credentials.hpp"
#include <algorithm>

namespace troupe::cli {

namespace {

json::array list_for_dump(const arguments& args, const client& node, kind what) {
  const auto is_everywhere = !args.has("namespace");
  try {
    auto objects = node.list(what, is_everywhere);
    // The older of two routes wins, and a dump holds no times, so its order must show their age.
    if (what == kind::http_trigger)
      std::ranges::sort(objects, {}, [](const json::value& one) {
        return std::pair{text_at(one, {"metadata", "creationTimestamp"}), key_of(one.as_object())};
      });
    return objects;
  } catch (const error& problem) {
    if (problem.code() == errc::unsupported && info_of(what).role == kind_role::trigger &&
        what != kind::http_trigger)
      return {}; // An older Fission has no CRD for this kind.
    if (problem.code() == errc::forbidden && is_everywhere)
      refuse(std::string{problem.what()} + "; dump one namespace with --namespace");
    throw;
  }
}

/// On a cluster, takes only the secrets or config maps that are in use or have `managed_label`.
void read_configuration(const arguments& args, const client& node, kind what, snapshot& result) {
  std::map<object_key, json::object> found;
  const auto labels =
      node.can().hold_foreign_objects ? std::string{managed_label}.append("=true") : "";
  try {
    for (const auto& object : node.list(what, !args.has("namespace"), labels))
      // A restore must not bring back an API token that has been revoked since.
      if (const auto key = key_of(object.as_object()); key.ns != system_namespace)
        found[key] = object.as_object();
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

json::object as_dumped(kind what, const json::object& stored) {
  auto object = as_authored(what, stored);
  // A restored function has another uid, and adopts the versions that name none.
  if (members_at(object, {"metadata", "labels"}).contains(function_uid_label) &&
      is_version(what, object))
    object_at(object, {"metadata", "labels"}).erase(function_uid_label);
  if (has_uid_as_consumer_group(what, stored))
    object_at(object, {"metadata"})["uid"] = text_at(stored, {"metadata", "uid"});
  return object;
}

void read_installation(const arguments& args, const client& node, snapshot& result) {
  for (const auto& info : all_kinds())
    if (info.has_status() && node.knows(info.id))
      for (const auto& object : list_for_dump(args, node, info.id))
        if (info.id != kind::canary ||
            !parse_as<canary>(info.id, json::serialize(object)).spec.has_ended)
          result.objects.emplace_back(info.id, as_dumped(info.id, object.as_object()));
  for (const auto& [what, object] : result.objects)
    for (const auto* part : {"ingressconfig", "routeConfig"})
      if (const auto name = text_at(object, {"spec", part, "tls"}); !name.empty())
        report_loss("the TLS secret '" + name + "', which is in the installation's own namespace");
  for (const auto& [what, object] : result.objects)
    for (const auto& one : items_at(object, {"spec", "volumes"}))
      report_loss("the content of the volume " + key_of(object).ns + '/' + text_at(one, {"name"}) +
                  ", which needs a backup of its own");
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

/// Removes the credentials that are written in a trigger or a package, and not kept in a Secret.
void leave_out_credentials(kind what, json::object& object) {
  const auto strip = [&](json::object& holder, const std::string& key) {
    const auto text = text_at(holder, {key});
    if (is_credential(key))
      holder.erase(key);
    else if (without_logins(text) != text)
      holder[key] = without_logins(text);
    else
      return;
    report_loss("the credentials in '" + key + "' of " + noun_of(what) + ' ' +
                key_of(object).text());
  };
  if (what == kind::queue_trigger)
    for (const auto settings = members_at(object, {"spec", "metadata"}); const auto& one : settings)
      strip(object_at(object, {"spec", "metadata"}), one.key());
  for (const auto& part : archive_fields_of(what))
    if (value_at(object, {"spec", part}).is_object())
      strip(object_at(object, {"spec", part}), "url");
}

/// Copies an archive from Troupe's or Fission's storage. Archives at other URLs are not copied.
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
  std::vector<std::string> missing;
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
    try {
      if (!args.is_on("no-ledger"))
        dump_ledger(node, args.has("namespace") ? node.ns() : "", result);
    } catch (const error& problem) {
      missing.push_back(std::string{"the stored calls and state: "} + problem.what());
    }
    ours = [node](const std::string& target) { return node.send({.target = target}, never); };
    fissions = fission_storage(args);
  }

  for (auto& [what, object] : result.objects) {
    for (const auto& part : archive_fields_of(what)) {
      try {
        if (value_at(object, {"spec", part}).is_object())
          fetch_archive(object_at(object, {"spec", part}), ours, fissions, result);
      } catch (const error& problem) {
        missing.push_back("the " + part + " of " + std::string{info_of(what).noun} + ' ' +
                          key_of(object).text() + ": " + problem.what());
      }
    }
    if (args.is_on("no-secrets"))
      leave_out_credentials(what, object);
  }
  // In the order of the table of kinds.
  std::ranges::stable_sort(result.objects, {}, [](const auto& one) { return &info_of(one.first); });

  if (args.is_on("no-secrets") && fs::exists(result.ledger_file()))
    warn(
        "the dump has stored calls and state, which may hold secrets; --no-ledger leaves them out");

  auto file = args.text("file");
  if (!missing.empty() && fs::exists(file))
    file += ".incomplete"; // Must not replace a good backup.
  result.write(file);
  say("Saved " + std::to_string(result.objects.size()) + " objects and " +
      std::to_string(result.archive_ids().size()) + " archives" +
      (fs::exists(result.ledger_file()) ? ", with stored calls and state," : "") + " to '" + file +
      "'");
  refuse_if_any(missing, "the dump is written, but these are not carried over");
}

} // namespace

command dump_command() {
  return {"dump",
          "Save every object and archive, of Troupe or of a Fission, in one file",
          {{"file,f", takes::text, "The file to write", "troupe-dump.zip"},
           {"no-secrets", takes::nothing, "Leave the secrets out"},
           no_ledger_flag(),
           {"fission-url", takes::text, "Read the controller of a Fission up to 1.19"}},
          dump,
          {},
          "troupe dump --file app.zip && troupe --kube-context prod restore --file app.zip"};
}

} // namespace troupe::cli
