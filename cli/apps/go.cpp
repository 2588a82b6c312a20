#include "base/text.hpp"
#include "cli/apps/languages.hpp"

namespace troupe::cli {

namespace {

using rank = entry_point::rank;

/// What the builder calls the executable.
constexpr const char* built_server = "./server";

/// The port that the code has written in it, if it never asks for `$PORT`. Zero otherwise.
std::int64_t fixed_port(const source_tree& tree) {
  std::vector<std::string> ports;
  for (const auto& file : tree.code_files({".go"})) {
    const auto text = tree.text_of(file);
    if (mentions(text, R"("PORT")"))
      return 0;
    for (auto& port :
         captures(text, R"re((?:Serve\(|Run\(|Start\(|Listen\(|Addr:)\s*"[\w.]*:(\d+)")re"))
      ports.push_back(std::move(port));
  }
  return ports.size() == 1 ? parse_integer<std::uint16_t>(ports.front()).value_or(0) : 0;
}

std::vector<entry_point> find_entry_points(const source_tree& tree) {
  std::vector<entry_point> found;
  for (const auto& file : tree.code_files({".go"})) {
    const auto text = tree.text_of(file);
    if (!mentions(text, R"(^package main\b)") || mentions(text, "^//go:build ignore"))
      continue;
    if (const auto folder = fs::path{file}.parent_path().string();
        mentions(text, R"(^func main\(\)\s*\{\s*[^}\s])"))
      found.push_back({.likelihood = rank::app,
                       .handler = "server",
                       .name = folder.empty() ? "" : "./" + folder,
                       .file = file,
                       .run = built_server,
                       .port = fixed_port(tree),
                       .build_command = folder.empty() ? "" : "build ./" + folder});
    for (const auto& name : captures(text, R"(^func ([A-Z]\w*)\([^)]*http\.ResponseWriter)"))
      found.push_back({rank::plain_function, "", name, file});
  }
  return found;
}

/// Other platforms name the executable after its module or folder, and the command does too.
entry_point server_for(const source_tree& tree, std::string command) {
  const auto program = command.substr(0, command.find(' '));
  entry_point server{.handler = "server", .run = std::move(command)};
  if (tree.has(fs::path{program}.lexically_normal()) || program.find('=') != std::string::npos)
    return server;
  server.run.replace(0, program.size(), built_server);
  if (const auto folder = "cmd/" + fs::path{program}.filename().string(); tree.has(folder))
    server.build_command = "build ./" + folder;
  return server;
}

} // namespace

const language golang{
    .name = "go",
    .stem = "go",
    .title = "Go",
    .programs = "go",
    .manifests = R"(go\.(mod|sum))",
    .find_entry_points = find_entry_points,
    .build_reads_code = [](const source_tree& tree) { return !tree.code_files({".go"}).empty(); },
    .server_for = server_for};

} // namespace troupe::cli
