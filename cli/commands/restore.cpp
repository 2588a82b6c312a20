#include "cli/commands/commands.hpp"
#include "cli/dumps/ledger_file.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/routes.hpp"
#include "cli/output.hpp"
#include "resources/archive_url.hpp"
#include "resources/resources.hpp"
#include "resources/versions.hpp"

namespace troupe::cli {

namespace {

class restoration {
public:
  explicit restoration(const arguments& args)
      : args_{args}, node_{args}, dump_{snapshot::read(args.text("file"))}, changes_{node_} {}

  void run() {
    const auto has_version_kind = node_.knows(kind::version);
    for (const auto& [what, dumped] : dump_.objects) {
      if (what == kind::version && !has_version_kind)
        plan(kind::package, carrier_of(prepared(what, dumped)), dumped);
      else
        plan(what, prepared(what, dumped), dumped);
    }
    const auto has_ledger = fs::exists(dump_.ledger_file()) && !args_.is_on("no-ledger");
    if (has_ledger)
      check_ledger();
    refuse_if_any(problems_, "nothing was restored");
    warn_of_missing_configuration();
    for (const auto& [key, message] : conflicts_in(node_, changes_.steps()))
      warn("one of two routes will not be called: for " + key.text() + ", " + message);
    changes_.keep_order_of_routes();

    const auto is_dry_run = args_.is_on("dry-run");
    if (!is_dry_run) {
      for (const auto& id : needed_archives_)
        if (!is_stored(node_, id))
          upload(node_, dump_.path_of(id));
      problems_ = changes_.carry_out();
    }
    const auto has_changes = changes_.report(is_dry_run);
    // After the functions, whose policies the calls are to be judged by.
    const auto has_calls = has_ledger && problems_.empty() && bring_ledger(is_dry_run);
    if (!has_changes && !has_calls && problems_.empty())
      say("Everything up to date.");
    refuse_if_any(problems_, "not all was restored");
  }

private:
  void check_ledger() {
    try {
      need_ledger(node_);
    } catch (const error& problem) {
      problems_.push_back(std::string{"the dump has stored calls or state, but "} + problem.what() +
                          "; --no-ledger restores the rest");
    }
  }

  /// Returns whether it has said anything.
  [[nodiscard]] bool bring_ledger(bool is_dry_run) const {
    if (is_dry_run) {
      say("The stored calls and keys that are missing would be added.");
      return true;
    }
    const auto count = restore_ledger(node_, args_.has("namespace") ? node_.ns() : "", dump_);
    if (count > 0)
      say("Stored calls and keys added: " + std::to_string(count));
    return count > 0;
  }

  [[nodiscard]] json::object prepared(kind what, const json::object& dumped) const {
    auto object = as_authored(what, dumped);
    if (args_.has("namespace") || key_of(object).ns.empty()) {
      object_at(object, {"metadata"})["namespace"] = node_.ns();
      place_in(node_.ns(), placement::if_set, what, object);
    }
    if (!info_of(what).has_status() && node_.can().hold_foreign_objects)
      object_at(object, {"metadata", "labels"})[managed_label] = "true";
    return object;
  }

  /// In another namespace the trigger is a copy, which must not take the original's messages.
  void keep_consumer_group(kind what, json::object& object, const json::object& dumped) {
    const auto uid = text_at(dumped, {"metadata", "uid"});
    if (uid.empty() || key_of(object) != key_of(dumped) || !has_uid_as_consumer_group(what, object))
      return;
    const auto* stored = changes_.existing(what, key_of(object));
    if (stored == nullptr || text_at(*stored, {"metadata", "uid"}) != uid)
      object_at(object, {"spec", "metadata"})["consumerGroup"] = uid;
  }

  /// A function that exists here keeps its own history.
  bool takes_version(kind what, const json::object& version) {
    const auto key = key_of(version);
    return changes_.existing(kind::function, {key.ns, text_at(version, {"metadata", "labels",
                                                                        function_name_label})}) ==
               nullptr &&
           changes_.existing(what, key) == nullptr;
  }

  void plan(kind what, json::object object, const json::object& dumped) {
    const auto key = key_of(object);
    const auto subject = noun_of(what) + ' ' + key.text();
    if (!seen_.emplace(what, key).second) {
      problems_.push_back(subject + " would be written twice; restore without --namespace");
      return;
    }
    try {
      if (is_version(what, object) && !takes_version(what, object))
        return;
      // `managed_label` alone must not make the objects differ.
      if (const auto* stored = changes_.existing(what, key);
          stored != nullptr && !info_of(what).has_status())
        copy_label(*stored, object);
      keep_consumer_group(what, object, dumped);
      check(what, object, subject);
      auto step = changes_.compare(what, std::move(object));
      if (step.does == rollout::action::update && !args_.is_on("overwrite"))
        problems_.push_back(subject +
                            " already exists, and differs; pass --overwrite to replace it");
      note_archives(what, step.object, subject);
      changes_.add(std::move(step));
    } catch (const error& problem) {
      if (problem.code() == errc::unavailable)
        throw;
      if (problem.code() == errc::not_found)
        problems_.push_back(subject + ": " + problem.what() +
                            "; create it with 'kubectl create namespace " + key.ns +
                            "', or restore into another with --namespace");
      else if (problem.code() != errc::bad_request)
        problems_.push_back(subject + ": " + problem.what());
      else if (args_.is_on("skip-invalid"))
        report_loss(subject + ": " + problem.what());
      else
        problems_.push_back(subject + ": " + problem.what() + "; --skip-invalid restores the rest");
    }
  }

  bool is_here(kind what, const object_key& key) {
    try {
      return changes_.existing(what, key) != nullptr;
    } catch (const error&) {
      return false; // As far as we can tell: this user may not read secrets.
    }
  }

  void warn_of_missing_configuration() {
    std::map<std::pair<kind, object_key>, std::vector<std::string>> users;
    for (const auto& step : changes_.steps())
      for (const auto& [what, name] : references_of(step.what, step.object))
        if (const object_key key{key_of(step.object).ns, name};
            !info_of(what).has_status() && !seen_.contains({what, key}) && !is_here(what, key))
          users[{what, key}].push_back(noun_of(step.what) + ' ' + name_of(step.object));
    for (const auto& [missing, names] : users)
      warn(noun_of(missing.first) + ' ' + missing.second.text() +
           " is not in the dump, and was not found here; create it for " + join(names, ", "));
  }

  static void copy_label(const json::object& stored, json::object& object) {
    auto labels = members_at(object, {"metadata", "labels"});
    labels.erase(managed_label);
    if (const auto& mark = value_at(stored, {"metadata", "labels", managed_label}); !mark.is_null())
      labels[managed_label] = mark;
    object_at(object, {"metadata"})["labels"] = std::move(labels);
  }

  void check(kind what, const json::object& object, const std::string& subject) const {
    const auto read = parse_resource(what, json::serialize(object), node_.can());
    for (const auto& found : read->findings) {
      if (found.level == finding::severity::invalid)
        refuse(found.text());
      warn(subject + ": " + found.text());
      skip_warning(found.text());
    }
  }

  void note_archives(kind what, const json::object& package, const std::string& subject) {
    for (const auto& part : archive_fields_of(what)) {
      const auto url = text_at(package, {"spec", part, "url"});
      const auto id = archive_id_in(url);
      if (id && dump_.archive_ids().contains(*id))
        needed_archives_.insert(*id);
      else if (url.find(archive_query) != std::string::npos && !(id && is_stored(node_, *id)))
        report_loss(("the " + part).append(" of ").append(subject) +
                    ", which is in a storage service and not in the dump; upload it with 'troupe "
                    "pkg update'");
    }
  }

  const arguments& args_;
  client node_;
  snapshot dump_;
  rollout changes_;
  std::set<std::pair<kind, object_key>> seen_;
  std::set<std::string> needed_archives_;
  std::vector<std::string> problems_;
};

} // namespace

command restore_command() {
  return {"restore",
          "Bring in a dump, of Troupe or of an old Fission; with --namespace, all into that",
          {{"file,f", takes::text, "The file to read", "troupe-dump.zip"},
           {"dry-run", takes::nothing, "Only say what would change"},
           {"overwrite", takes::nothing, "Replace objects that exist and differ"},
           no_ledger_flag(),
           {"skip-invalid", takes::nothing, "Leave out objects that cannot be stored here"}},
          [](const arguments& args) { restoration{args}.run(); }};
}

} // namespace troupe::cli
