#include "base/build_info.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/references.hpp"
#include "cli/redactor.hpp"
#include "k8s/client/api_client.hpp"

namespace troupe::cli {

namespace {

/// Details and logs are saved for this many functions, those in trouble first.
constexpr std::size_t max_detailed_functions = 200;

/// Gathers whatever can still be had from an installation that may be in trouble.
class support_dump {
public:
  support_dump(const client& node, fs::path folder) : node_{node}, folder_{std::move(folder)} {}

  void gather() {
    attempt("the admin token", [&] { secrets_.learn(node_.chosen_target().admin_token()); });
    gather_objects();
    if (objects_.size() < all_kinds().size())
      secrets_.hide_messages();
    for (const auto& [what, objects] : objects_)
      keep("objects/" + std::string{info_of(what).plural} + ".json", objects);
    const auto& build = this_build();
    keep("client.json", json::object{{"version", build.version}, {"commit", build.commit}});
    gather_view("version.json", "/_version");
    for (const std::string view : {"overview", "nodes", "functions", "routes", "triggers", "pools"})
      gather_view(view + ".json", "/admin/" + view + "?limit=0");
    gather_view("actors.json", "/admin/actors?node=all");
    attempt("metrics.txt",
            [&] { keep_text("metrics.txt", open("/metrics").read_body(k8s::max_response_bytes)); });
    attempt("the functions' logs", [&] { gather_functions(); });
    if (!missing_.empty())
      keep_text("missing.txt", missing_);
  }

private:
  void attempt(const std::string& part, const std::function<void()>& work) {
    try {
      work();
    } catch (const error& problem) {
      const auto note = "the dump lacks " + part + ": " + problem.what();
      warn(note);
      missing_ += note + '\n';
    }
  }

  [[nodiscard]] net::http_response open(const std::string& path) const {
    return node_.open({.target = path}, steady_clock::now() + 1min);
  }

  void write_scrubbed(const std::string& name, std::string_view content) const {
    fs::create_directories((folder_ / name).parent_path());
    create_file(folder_ / name, content, 0600);
  }

  void keep_text(const std::string& name, std::string_view text) const {
    write_scrubbed(name, secrets_.scrub_text(text));
  }

  void keep(const std::string& name, json::value value) const {
    write_scrubbed(name, to_pretty_json(secrets_.scrub(std::move(value))) + '\n');
  }

  void gather_view(const std::string& name, const std::string& path) {
    attempt(name, [&] { keep(name, node_.fetch({.target = path})); });
  }

  /// On a cluster, reads only the secrets and config maps that Troupe's objects refer to.
  [[nodiscard]] json::array read_objects(kind what) const {
    if (info_of(what).has_status() || !node_.can().hold_foreign_objects)
      return node_.list_visible(what);
    std::set<object_key> used;
    for (const auto& [user_kind, users] : objects_)
      for (const auto& user : users)
        for (const auto& [needed, name] : references_of(user_kind, user.as_object()))
          if (needed == what)
            used.insert({key_of(user.as_object()).ns, name});
    json::array found;
    for (const auto& key : used)
      if (auto object = node_.in(key.ns).find(what, key.name))
        found.push_back(std::move(*object));
    return found;
  }

  void gather_objects() {
    for (const auto has_status : {true, false})
      for (const auto& info : all_kinds())
        if (info.has_status() == has_status)
          attempt(std::string{info.plural}, [&] {
            auto objects = node_.knows(info.id) ? read_objects(info.id) : json::array{};
            for (auto& object : objects)
              object = secrets_.strip(info.id, std::move(object));
            objects_[info.id] = std::move(objects);
          });
  }

  void gather_functions() {
    if (secrets_.hides_messages())
      refuse("they, and messages, may quote secrets from the objects that could not be read");
    std::set<object_key> known;
    for (const auto& function : objects_.at(kind::function))
      known.insert(key_of(function.as_object()));
    const auto view =
        node_.fetch({.target = "/admin/functions?limit=" + std::to_string(max_detailed_functions)});
    for (const auto& row : items_at(view, {"functions"}))
      if (const object_key key{text_at(row, {"namespace"}), text_at(row, {"name"})};
          known.contains(key))
        gather_function(key);
  }

  void gather_function(const object_key& key) {
    const auto path = percent_encode(key.ns) + '/' + percent_encode(key.name);
    const auto stem = "functions/" + percent_encode(key.ns) + '.' + percent_encode(key.name);
    gather_view(stem + ".json", "/admin/functions/" + path);
    attempt(stem + ".log", [&] {
      auto log = open("/admin/logs/" + path + "?tail=1000");
      std::string text;
      for_each_line(log, [&](const json::value& line) {
        text += text_at(line, {"time"}) + ' ' + text_at(line, {"worker"}) + ' ' +
                text_at(line, {"text"}) + '\n';
        return true;
      });
      if (!text.empty())
        keep_text(stem + ".log", text);
    });
  }

  const client& node_;
  fs::path folder_;
  redactor secrets_;
  std::map<kind, json::array> objects_;
  std::string missing_;
};

void write_dump(const arguments& args) {
  const client node{args};
  auto time = timestamp_now();
  std::erase(time, ':');
  const auto stem =
      fs::path{args.text("output")} / ("troupe-support-" + time + '-' + random_hex(2));
  if (std::error_code problem; !fs::create_directories(stem, problem))
    refuse("cannot write to " + args.text("output") + ": " + problem.message());
  fs::permissions(stem, fs::perms::owner_all);
  if (args.is_on("nozip")) {
    support_dump{node, stem}.gather();
    return say(stem);
  }
  const scratch_path folder{stem};
  support_dump{node, stem}.gather();
  const auto zip = stem.string() + ".zip";
  create_file(zip, "", 0600);
  workers::pack_zip(workers::members_of({stem}), zip);
  say(zip);
}

} // namespace

command support_command() {
  return {.names = "support",
          .help = "Gather what it takes to find a fault",
          .children = {{"dump",
                        "Save objects, views, logs and metrics, without secrets, code or variables",
                        {{"output,o", takes::text, "The folder to put it in", "fission-dump"},
                         {"nozip", takes::nothing, "Leave it as a folder"}},
                        write_dump}}};
}

} // namespace troupe::cli
