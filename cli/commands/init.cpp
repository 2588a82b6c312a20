#include "cli/commands/commands.hpp"
#include "cli/output.hpp"
#include "cli/projects/project.hpp"

#include <fmt/format.h>

namespace troupe::cli {

namespace {

struct starter_file {
  const char* starter;
  const char* name;
  const char* text;
};

constexpr std::array starter_files{
    starter_file{"python", "app.py", R"(from flask import Flask, request

app = Flask(__name__)


@app.get("/")
def hello():
    return {"hello": request.args.get("name", "world")}
)"},
    starter_file{"node", "index.mjs", R"(export default {
  fetch(request) {
    const name = new URL(request.url).searchParams.get("name") ?? "world";
    return Response.json({ hello: name });
  },
};
)"},
    starter_file{"go", "go.mod", "module app\n\ngo 1.19\n"},
    starter_file{"go", "main.go", R"go(package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "Hello, world")
	})
	log.Fatal(http.ListenAndServe(":"+os.Getenv("PORT"), nil))
}
)go"},
    starter_file{"static", "index.html",
                 "<!doctype html>\n<title>Hello</title>\n<h1>Hello, world</h1>\n"},
};

constexpr const char* project_template = R"(# yaml-language-server: $schema={schema}
name: {name}
functions:
  {name}:
{entry}    routes: [/]
    # timers: ["@every 1h"]
    # variables: {{GREETING: hello}}
    # secrets: [database]
    # volumes: ["data:/data"]
# stages:
#   staging: {{host: staging.example.com}}
#   production: {{host: example.com}}
)";

void write_new(const fs::path& path, std::string_view text) {
  create_file(path, text, 0666);
  say("Created " + fs::proximate(path).string());
}

void init(const arguments& args) {
  const auto starter = args.choice("template", {"python", "node", "go", "static"});
  if (args.operands().size() == 1 && !fs::exists(args.operands().front()))
    fs::create_directories(args.operands().front());
  const auto folder = project_folder(args);
  if (fs::exists(folder / project_file_name))
    refuse(fs::proximate(folder / project_file_name).string() + " exists already");
  const auto name = project_file{args}.name;

  const auto files = files_to_ship(folder);
  const auto has_code =
      !files.code_files({".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".html"}).empty() ||
      files.has("Procfile");
  if (has_code && args.has("template"))
    refuse("--template is for a folder without code");
  for (const auto& one : starter_files)
    if (!has_code && one.starter == starter)
      write_new(folder / one.name, one.text);

  std::string entry;
  try {
    say(name + ": " + describe(choose_entry_point(files_to_ship(folder), {})));
  } catch (const error& problem) {
    warn(problem.what());
    entry = "    # entry: main:app\n";
  }
  write_new(folder / project_file_name,
            fmt::format(fmt::runtime(project_template), fmt::arg("schema", schema_file_name),
                        fmt::arg("name", name), fmt::arg("entry", entry)));
  fs::remove(folder / schema_file_name);
  write_new(folder / schema_file_name, project_schema());
  say("Try it with 'troupe dev', and serve it with 'troupe deploy'.");
}

} // namespace

command init_command() {
  return {.names = "init",
          .help = "Write a troupe.yaml, and in a folder without code a small app",
          .options = {{"name", takes::text, "The project's name [its folder's]"},
                      {"template", takes::text, "That app: python, node, go or static", "python"}},
          .run = init,
          .inherits_flags = false,
          .operands = "[DIR]"};
}

} // namespace troupe::cli
