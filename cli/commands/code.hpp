#pragma once

#include "cli/client.hpp"
#include "workers/zip.hpp"

// Getting code from the user's files into a Package, and back out.
namespace troupe::cli {

[[nodiscard]] flags code_flags();
[[nodiscard]] bool has_code(const arguments& args);

/// The files that the flags name on this machine, by their names in the package.
[[nodiscard]] workers::zip_members local_files_of(const arguments& args);

/// What the flags say of a package's content. Files are uploaded to archive storage, or inline.
class packed_code {
public:
  packed_code(const arguments& args, const client& node);

  void store_in(json::object& package) const;

private:
  std::optional<json::object> source_;
  std::optional<json::object> deployment_;
  std::optional<std::string> build_command_;
  std::string file_name_; ///< Of a deployment that is no zip.
};

/// `Hello_World.py` gives `hello-world-py-1a2b`.
[[nodiscard]] std::string name_after(const std::string& path);

/// With `--wait`, follows the package's build. Otherwise prints how to follow it, if there is one.
void follow_build_if_asked(const arguments& args, const client& node, const std::string& package);

/// A package with a name and an environment, ready for its code.
[[nodiscard]] json::object draft_package(const client& node, const std::string& name,
                                         const std::string& environment);

/// Refuses to change a package that several functions use, unless `--force` is given.
/// `new_user` is about to use it too.
void guard_shared_package(const arguments& args, const client& node, const std::string& name,
                          const std::string& new_user = {});

/// Writes a package's `source` or `deployment` to a file, or with no name to standard output.
void write_archive(const client& node, const json::object& package, const std::string& part,
                   const std::string& file_name);

} // namespace troupe::cli
