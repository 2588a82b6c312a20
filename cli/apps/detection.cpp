#include "cli/apps/detection.hpp"

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/files/packing_filter.hpp"
#include "cli/output.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace troupe::cli {

namespace {

using rank = entry_point::rank;

constexpr std::size_t max_candidates_shown = 20;

bool is_at_top(const std::string& file) {
  return file.find('/') == std::string::npos;
}

std::vector<entry_point> entry_points_in(const source_tree& tree) {
  std::vector<entry_point> all;
  for (const auto* one : languages)
    for (auto& found : one->find_entry_points(tree))
      all.emplace_back(std::move(found)).written_in = one;
  return all;
}

/// Null if nothing tells.
const language* language_of(const source_tree& tree, const entry_point& entry) {
  for (const auto* one : languages)
    if (mentions(entry.run, fmt::format(R"(\A(\w+=\S* +)*({})( |\z))", one->programs)))
      return one;
  if (mentions(entry.name, R"(\.[cm]?[jt]sx?(:|$))") ||
      is_any_of(entry.handler, {"fetch", "node-http"}))
    return &nodejs;
  if (is_any_of(entry.handler, {"wsgi", "asgi", "flask-request"}))
    return &python;
  for (const auto* one : languages)
    if (std::ranges::any_of(manifests_of(tree, *one), is_at_top))
      return one;
  if (!tree.code_files({".py"}).empty())
    return &python;
  return entry.run.empty() && !tree.code_files({".js", ".mjs", ".cjs", ".ts"}).empty() ? &nodejs
                                                                                       : nullptr;
}

std::optional<entry_point> from_procfile(const source_tree& tree) {
  const auto text = tree.text_of("Procfile");
  const auto commands = captures(text, R"(^web[ \t]*:[ \t]*(\S.*?)[ \t]*$)");
  if (commands.empty())
    return std::nullopt;
  for (const auto& type : captures(text, R"(^([\w-]+)[ \t]*:)"))
    if (type != "web")
      warn("Procfile: only web is run, and not " + type);
  entry_point server{.handler = "server", .run = commands.back()};
  const auto* written_in = language_of(tree, server);
  if (written_in != nullptr)
    server = written_in->server_for(tree, commands.back());
  server.written_in = written_in;
  server.file = "Procfile";
  return server;
}

/// A folder with a server's code is never taken for a site, since that would publish the code. Nor
/// is one with a build script, whose result we cannot guess.
std::vector<entry_point> sites_in(const source_tree& tree) {
  std::vector<entry_point> sites;
  const auto manifest = tree.text_of("package.json");
  if (!tree.code_files({".py", ".go", ".php", ".rb"}).empty() ||
      mentions(manifest, R"re("(express|koa|fastify|hono|build)"\s*:)re"))
    return sites;
  for (const std::string folder : {".", "public", "dist", "build", "site", "_site", "www"})
    if (const auto index = (fs::path{folder} / "index.html").lexically_normal();
        tree.has(index) && (folder == "." || !tree.has("index.html")))
      sites.push_back({rank::files, "static", folder, index});
  if (sites.empty() && std::ranges::any_of(tree.code_files({".html"}), is_at_top))
    sites.push_back({rank::files, "static", "."});
  return sites;
}

/// `main.app` and `main:app` are the same, and so are `app`, `app.js` and `app.js:default`.
std::string plain_name(std::string name) {
  for (const auto& noise : captures(name, R"((\.[cm]?[jt]sx?(?::default)?)(?::|$))"))
    name.erase(name.rfind(noise), noise.size());
  std::ranges::replace(name, ':', '.');
  return fs::path{name}.lexically_normal();
}

void keep_likeliest(std::vector<entry_point>& candidates) {
  if (candidates.empty())
    return;
  const auto best = std::ranges::min(candidates, {}, &entry_point::likelihood).likelihood;
  std::erase_if(candidates, [&](const auto& one) { return one.likelihood != best; });
  const auto is_unusual = [](const entry_point& one) {
    return !mentions(one.file, R"(^(\w+/){0,2}(main|app|server|index|wsgi|asgi)\.\w+$)");
  };
  if (!std::ranges::all_of(candidates, is_unusual))
    std::erase_if(candidates, is_unusual);
}

[[noreturn]] void refuse_to_guess(const std::vector<entry_point>& candidates) {
  if (candidates.empty())
    refuse("there is no app that Troupe knows in this folder; name one with --entrypoint and "
           "--handler, give the command that listens on $PORT with --run, or name a built site's "
           "folder with --handler static --entrypoint DIR");
  std::string list;
  for (std::size_t i = 0; i < std::min(candidates.size(), max_candidates_shown); ++i)
    list += fmt::format("\n  --entrypoint '{}'   ({}, in {})",
                        candidates[i].name.empty() ? "." : candidates[i].name,
                        candidates[i].handler.empty() ? "fission" : candidates[i].handler,
                        candidates[i].file);
  refuse("this folder has several entry points; choose one:" + list);
}

/// Nobody has said that all of this folder is to be public.
void refuse_private_files(const source_tree& tree, const entry_point& site) {
  const auto folder = site.name == "." ? "" : site.name + '/';
  for (const auto& [name, path] : tree.members())
    if (name.starts_with(folder) &&
        !mentions(name, R"((^|/)\.|\.(html|css|jpe?g|png|svg|webp)$)") &&
        (is_named_like_secret(name) || mentions(name, R"(\.(db|sqlite3?|sql|dump)$)")))
      refuse("this looks like a static site, but it would publish " + name +
             "; leave that out with --exclude, or confirm with --handler static");
}

entry_point find_entry_point(const source_tree& tree, const entry_point& given) {
  if (given.handler.empty() && given.name.empty())
    if (auto server = from_procfile(tree))
      return *server;
  auto candidates = entry_points_in(tree);
  std::ranges::move(sites_in(tree), std::back_inserter(candidates));
  std::erase_if(candidates, [&](const entry_point& one) {
    const auto handler = one.handler.empty() ? "fission" : one.handler;
    return (!given.handler.empty() && handler != given.handler) ||
           (!given.name.empty() &&
            plain_name(one.name.empty() ? "." : one.name) != plain_name(given.name));
  });
  keep_likeliest(candidates);
  if (candidates.size() == 1 && candidates.front().likelihood == rank::files &&
      given.handler.empty())
    refuse_private_files(tree, candidates.front());
  if (candidates.size() == 1 || (!candidates.empty() && !given.name.empty()))
    return candidates.front();
  if (given.name.empty() && given.handler != "static")
    refuse_to_guess(candidates);
  auto entry = given;
  if (entry.name.empty())
    entry.name = ".";
  if (entry.handler != "static" || nodejs.build_reads_code(tree))
    entry.written_in = language_of(tree, entry);
  return entry;
}

} // namespace

entry_point choose_entry_point(const source_tree& tree, const entry_point& given) {
  auto entry = given;
  if (given.run.empty()) {
    entry = find_entry_point(tree, given);
  } else {
    if (!given.name.empty())
      refuse("give either an entry point or a command to run, not both");
    entry.handler = given.handler.empty() ? "server" : given.handler;
    entry.written_in = language_of(tree, given);
  }
  if (given.port != 0)
    entry.port = given.port;
  if (!given.fallback.empty())
    entry.fallback = given.fallback;
  if (!given.build_command.empty())
    entry.build_command = given.build_command;
  return entry;
}

std::string certain_handler(const source_tree& tree, const std::string& name, bool is_one_file) {
  const auto last_part = [](const std::string& whole) {
    return plain_name(whole).substr(plain_name(whole).rfind('.') + 1);
  };
  for (const auto& one : entry_points_in(tree)) {
    // In a single file only the attribute counts, and a default export needs no name.
    const auto is_named =
        is_one_file ? (one.name == one.file ? name.empty() : last_part(one.name) == last_part(name))
                    : plain_name(one.name) == plain_name(name);
    if (one.is_certain && is_named)
      return one.handler;
  }
  return "";
}

std::vector<std::string> manifests_of(const source_tree& tree, const language& which) {
  const auto pattern = fmt::format("(^|/)({})$", which.manifests);
  std::vector<std::string> names;
  for (const auto& [name, path] : tree.members())
    if (mentions(name, pattern))
      names.push_back(name);
  return names;
}

bool needs_build(const source_tree& tree, const entry_point& entry) {
  return !entry.build_command.empty() ||
         (entry.written_in != nullptr && (entry.written_in->build_reads_code(tree) ||
                                          !manifests_of(tree, *entry.written_in).empty()));
}

std::string describe(const entry_point& entry) {
  const auto what = entry.run.empty() ? entry.name : entry.run;
  return fmt::format(
      "{}{}{} {}{}", entry.written_in != nullptr ? entry.written_in->title : "",
      entry.written_in != nullptr ? ", " : "", entry.handler.empty() ? "fission" : entry.handler,
      what, entry.file.empty() || what.starts_with(entry.file) ? "" : " (from " + entry.file + ')');
}

} // namespace troupe::cli
