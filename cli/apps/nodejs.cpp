#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/apps/languages.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

using rank = entry_point::rank;

/// Tools that build a site of static files. Their `start` is a server for development only.
struct site_builder {
  const char* program;
  const char* marker; ///< A file that only such a project has.
  const char* output;
  const char* fallback;
};

constexpr std::array site_builders{
    site_builder{"vite", "index.html", "dist", "index.html"},
    site_builder{"react-scripts", "public/index.html", "build", "index.html"},
    site_builder{"vue-cli-service", "public/index.html", "dist", "index.html"},
    site_builder{"astro", "package.json", "dist", ""},
    site_builder{"docusaurus", "package.json", "build", ""},
    site_builder{"eleventy", "package.json", "_site", ""},
};

json::value manifest_of(const source_tree& tree) {
  try {
    return tree.has("package.json") ? parse_json(tree.text_of("package.json")) : nullptr;
  } catch (const error& problem) {
    throw error{problem.code(), std::string{"package.json: "} + problem.what()};
  }
}

std::string script_of(const source_tree& tree, std::string_view name) {
  return std::string{trim(text_at(manifest_of(tree), {"scripts", name}))};
}

std::vector<std::string> scripts_in(const source_tree& tree) {
  return tree.code_files({".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx"});
}

std::vector<entry_point> entry_points_in(const source_tree& tree, const std::string& file) {
  const auto text = tree.text_of(file);
  std::vector<entry_point> found;
  const auto add_each = [&](const char* handler, std::string_view pattern) {
    for (const auto& name : captures(text, pattern))
      found.push_back({rank::special, handler, (file + ':').append(name), file});
  };
  // `exports.` or `export const `, and after the name all up to the first parameter.
  const std::string exported =
      R"((?:^|; *)(?:(?:module\.)?exports\.|export (?:const|(?:async )?function) ))";
  const std::string opening = R"(\s*(?::[^=\n]+)?=?\s*(?:async\s*)?(?:function\s*\w*\s*)?\(?\s*_?)";

  if (mentions(text, R"(@google-cloud/functions-framework)"))
    add_each("node-http", R"(\bhttp\(\s*['"`]([\w-]+))");
  add_each("lambda", exported + R"((\w+))" + opening + R"((?:event|evt)\b)");
  if (found.empty()) // Such as `export const handler = serverless(app)`.
    add_each("lambda",
             exported +
                 R"(((?:lambdaH|h)andler)\b[^\n]*(?:\(\)|\b(?:serverless\w*|handle|middy)\())");
  if (!found.empty())
    return found;

  const std::string default_export = R"((?:^|; *)(?:module\.exports\s*=|export default)\s*)";
  const auto exports_app = mentions(text, default_export + R"((app|server)\b)");
  const auto listens = mentions(text, R"(\.listen\(|^\s*(const \w+ = )?serve\()");
  // Such as `export default { fetch }`.
  if (mentions(text, default_export + R"(\{[^}]*\bfetch\b)") ||
      (exports_app && mentions(text, R"(new (OpenAPI)?Hono\b)")))
    return {{.likelihood = rank::app,
             .handler = "fetch",
             .name = file,
             .file = file,
             .is_certain = true}};
  if (listens || (exports_app && mentions(text, R"(\b(express|[kK]oa|[fF]astify|createServer)\b)")))
    return {{.likelihood = listens ? rank::app : rank::factory,
             .handler = "node-http",
             .name = file,
             .file = file,
             .is_certain = exports_app}};
  if (mentions(text, default_export + opening + R"(req(uest)?\b[^)]*,\s*res)"))
    return {{rank::special, "node-http", file, file}};
  // Fission's forms: `(context)`, `({ request })`, `(ws, clients)` and `()`.
  if (mentions(text, default_export + opening + R"((context|\{\s*re(quest|sponse)|ws\b|\)))"))
    return {{rank::plain_function, "", fs::path{file}.replace_extension(), file}};
  add_each("node-http", exported + R"((\w+))" + opening + R"(req(?:uest)?\b[^)]*,\s*res)");
  return found;
}

/// The file that a command such as `node server.js` runs. Empty if it does more than that.
std::string file_run_by(const source_tree& tree, const std::string& command) {
  const auto files = captures(
      command,
      R"(\A(?:node|nodemon|ts-node|tsx(?: watch)?|bun(?: run)?(?: --hot)?) +([\w./@-]+)\z)");
  if (files.empty() || files.front().starts_with('-'))
    return "";
  auto file = fs::path{files.front()}.lexically_normal().string();
  if (file == ".")
    file = fs::path{text_at(manifest_of(tree), {"main"})}.lexically_normal();
  return file.empty() ? "index.js" : file;
}

/// A worker has no package manager, so a command such as `npm start` gives way to its script.
entry_point server_for(const source_tree& tree, std::string command) {
  const auto names = captures(command, R"(\A(?:npm|yarn|pnpm) +(?:run +)?([\w:-]+)\z)");
  if (!names.empty() && !script_of(tree, names.front()).empty())
    command = script_of(tree, names.front());
  const auto file = file_run_by(tree, command);
  if (file.empty())
    return {.handler = "server", .run = std::move(command)};
  const auto inner = entry_points_in(tree, file);
  const auto is_fetch = !inner.empty() && inner.front().handler == "fetch";
  return {.handler = is_fetch ? "fetch" : "node-http", .name = file};
}

std::vector<entry_point> find_entry_points(const source_tree& tree) {
  const auto start = script_of(tree, "start");
  for (const auto& [program, marker, output, fallback] : site_builders)
    if (const auto word = R"(\b)" + std::string{program} + R"(\b)";
        mentions(script_of(tree, "build"), word) && tree.has(marker) &&
        (start.empty() || mentions(start, word)))
      return {{.likelihood = rank::special,
               .handler = "static",
               .name = output,
               .file = "package.json",
               .fallback = fallback}};

  std::vector<entry_point> found;
  if (!start.empty() &&
      !mentions(start, R"(\b(wrangler|functions-framework|sam|serverless|vercel)\b)"))
    found.emplace_back(server_for(tree, start)).file = "package.json";
  const auto main = fs::path{text_at(manifest_of(tree), {"main"})}.lexically_normal();
  for (const auto& file : scripts_in(tree)) {
    if (mentions(file, "^(dist|build|out|public|static|assets)/"))
      continue;
    for (auto& one : entry_points_in(tree, file)) {
      if (file == main && start.empty())
        one.likelihood = rank::declared;
      // A page's scripts have default exports too.
      if (one.likelihood != rank::plain_function || !tree.has("index.html") ||
          mentions(tree.text_of(file), R"(module\.exports|\bcontext\b|\bstatus\b)"))
        found.push_back(std::move(one));
    }
  }
  return found;
}

} // namespace

const language nodejs{
    .name = "nodejs",
    .stem = "node",
    .title = "Node.js",
    .programs = "node|npm|npx|yarn|pnpm|tsx|next",
    .manifests =
        R"(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-(lock|workspace)\.yaml|bun\.lockb?|\.npmrc)",
    .find_entry_points = find_entry_points,
    .build_reads_code =
        [](const source_tree& tree) {
          return !script_of(tree, "build").empty() ||
                 mentions(tree.text_of("package.json"),
                          R"re("(workspaces"|file:|link:|postinstall"))re") ||
                 tree.has("pnpm-workspace.yaml");
        },
    .server_for = server_for};

} // namespace troupe::cli
