#pragma once

// What the CLI can tell of a project from its text. No code is run, and the runtime has the last
// word.

#include "cli/apps/source_tree.hpp"

#include <array>

namespace troupe::cli {

struct language;

/// One way to run a project.
struct entry_point {
  /// How likely it is to be the project's app. Only those of the best rank are candidates.
  enum class rank : std::uint8_t {
    declared,       ///< The project names it, as by a `start` script.
    app,            ///< A framework's app, or a program's `main`.
    factory,        ///< Something that another file may start.
    special,        ///< A cloud's handler or a built site, which often lies beside an app.
    plain_function, ///< A helper may look the same.
    files,          ///< Any project may have an `index.html`.
  };

  rank likelihood = rank::declared;
  std::string handler = {};
  std::string name = {}; ///< A function's `functionName`.
  std::string file = {}; ///< Where it was found.
  std::string run = {};
  std::int64_t port = 0;
  std::string fallback = {};
  std::string build_command = {};
  bool is_certain = false; ///< It is an object that could be called in no other format.
  const language* written_in = nullptr; ///< Null for files that need no build.
};

struct language {
  const char* name; ///< Also that of the environment that is made for it.
  const char* stem; ///< Of its stock images.
  const char* title;
  std::string_view programs;  ///< A regular expression for the commands that belong to it.
  std::string_view manifests; ///< One for the files that declare dependencies, at any depth.
  std::vector<entry_point> (*find_entry_points)(const source_tree& tree);
  /// Whether a build reads the project's own code, and does not just add dependencies.
  bool (*build_reads_code)(const source_tree& tree);
  /// Rewrites a `Procfile`'s command for what our build makes.
  entry_point (*server_for)(const source_tree& tree, std::string command);
};

extern const language python;
extern const language nodejs;
extern const language golang;

/// In the order in which they claim a project that has the manifests of several.
inline constexpr std::array languages{&golang, &python, &nodejs};

} // namespace troupe::cli
