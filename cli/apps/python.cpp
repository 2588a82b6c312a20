#include "cli/apps/detection.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

using rank = entry_point::rank;

constexpr std::array<std::pair<const char*, const char*>, 2> app_makers{{
    {"wsgi", R"(Flask|APIFlask|Bottle|falcon\.App|get_wsgi_application)"},
    {"asgi",
     R"(FastAPI|Starlette|Quart|Litestar|asgi\.App|ASGIApp|ProtocolTypeRouter|get_asgi_application)"},
}};

std::string module_of(const source_tree& tree, const std::string& file) {
  auto path = fs::path{file}.replace_extension();
  if (path.filename() == "__init__")
    path = path.parent_path();
  if (file.starts_with("src/") && !tree.has("src/__init__.py") && file != "src/__init__.py")
    path = path.lexically_relative("src");
  auto name = path.string();
  std::ranges::replace(name, '/', '.');
  return name;
}

/// A file with several apps mounts the others in the one that has the usual name.
std::vector<std::string> outermost(std::vector<std::string> names) {
  for (const auto* usual : {"application", "app"})
    if (std::ranges::count(names, usual) > 0)
      return {usual};
  return names;
}

/// The format of the apps that the project's factories make.
std::string usual_handler(const source_tree& tree) {
  for (const auto& file : tree.code_files({".py"}))
    for (const auto& [handler, makers] : app_makers)
      if (mentions(tree.text_of(file), R"(\b()" + std::string{makers} + R"()\()"))
        return handler;
  return "wsgi";
}

void add_entry_points(const source_tree& tree, const std::string& file,
                      std::vector<entry_point>& found) {
  const auto text = tree.text_of(file);
  const auto add = [&](rank likelihood, const std::string& handler, const std::string& attribute,
                       bool is_certain = false) {
    found.push_back({.likelihood = likelihood,
                     .handler = handler,
                     .name = module_of(tree, file) + ':' + attribute,
                     .file = file,
                     .is_certain = is_certain});
  };
  const std::string assignment = R"(^(\w+)\s*(?::[^=\n]+)?=\s*(?:\w+\.)*)";
  for (const auto& [handler, makers] : app_makers)
    for (const auto& name : outermost(captures(text, assignment + "(?:" + makers + R"()\()")))
      add(rank::app, handler, name, true);
  for (const auto& name : captures(text, assignment + R"((?:create|make|get)_app(?:lication)?\()"))
    add(rank::app, usual_handler(tree), name);
  for (const auto& name : captures(text, R"(^def (app|application)\(\s*env\w*[^,]*,\s*start_)"))
    add(rank::app, "wsgi", name);
  for (const auto& name : captures(text, R"(^async def (app|application)\(\s*scope\b)"))
    add(rank::app, "asgi", name);
  for (const auto& name : captures(text, R"(^def ((?:create|make)_app)\()"))
    add(rank::factory, usual_handler(tree), name + "()");
  for (const auto& name :
       captures(text, R"(^def ([a-zA-Z]\w*)\(\s*_?event\b[^)]*,\s*_?(?:context|ctx)\b)"))
    add(rank::special, "lambda", name);
  for (const auto& name : captures(text, assignment + R"(Mangum\()"))
    add(rank::special, "lambda", name);
  for (const auto& name : captures(text, R"(^@functions_framework\.http\n(?:@.*\n)*def (\w+))"))
    add(rank::special, "flask-request", name);
  if (file == "main.py")
    for (const auto& name : captures(text, R"(^def ([a-zA-Z]\w*)\(\s*request\s*(?::[^,)]+)?\))"))
      add(rank::plain_function, "flask-request", name);
  if (mentions(text, R"(^(async )?def main\((ws, *clients)?\))") && !mentions(text, "__main__"))
    found.push_back({rank::plain_function, "", module_of(tree, file) + ".main", file});
}

std::vector<entry_point> find_entry_points(const source_tree& tree) {
  std::vector<entry_point> found;
  for (const auto& file : tree.code_files({".py"}))
    add_entry_points(tree, file, found);
  // Django writes both files. Its own server takes `wsgi.py`, unless `asgi.py` has been extended.
  std::erase_if(found, [&](const entry_point& one) {
    const auto wsgi = fs::path{one.file}.replace_filename("wsgi.py").string();
    const auto asgi = fs::path{one.file}.replace_filename("asgi.py").string();
    return tree.has(wsgi) && tree.has(asgi) &&
           one.file == (mentions(tree.text_of(asgi), "ProtocolTypeRouter") ? wsgi : asgi);
  });
  return found;
}

/// Whether a manifest names a local package, or includes a file that may have any name.
bool requires_own_files(const source_tree& tree) {
  return std::ranges::any_of(manifests_of(tree, python), [&](const std::string& name) {
    return mentions(
        tree.text_of(name),
        R"(^\s*(-e\s*)?\.*[\w-]*/|^\s*(-[rc]|--requirement|--constraint)\b|file:|\b(path|workspace)\s*=)");
  });
}

} // namespace

const language python{
    .name = "python",
    .stem = "python",
    .title = "Python",
    .programs =
        R"(python[\d.]*|gunicorn|uvicorn|hypercorn|daphne|waitress-serve|flask|fastapi|streamlit)",
    .manifests =
        R"(requirements[^/]*\.(txt|in)|requirements/[^/]+|constraints[^/]*\.txt|pyproject\.toml)"
        R"(|(uv|poetry|pdm|Pipfile)\.lock|pylock[^/]*\.toml|Pipfile|setup\.(py|cfg)|environment\.ya?ml)",
    .find_entry_points = find_entry_points,
    .build_reads_code = requires_own_files,
    .server_for = [](const source_tree&, std::string command) {
      return entry_point{.handler = "server", .run = std::move(command)};
    }};

} // namespace troupe::cli
