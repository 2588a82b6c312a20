#pragma once

#include "cli/command.hpp"
#include "messages/kinds.hpp"
#include "net/io/files.hpp"

#include <map>

namespace troupe::cli {

/// What `--spec` and `--dry` write to, in place of an installation.
class spec_writer {
public:
  explicit spec_writer(const arguments& args);

  [[nodiscard]] json::array list(kind what) const;
  [[nodiscard]] json::object get(kind what, const object_key& key) const;
  json::object write(kind what, json::object object, bool only_check);

  /// Returns the archive to put in a package, with which the upload will be written.
  [[nodiscard]] json::object add_upload(const std::string& name,
                                        const std::vector<std::string>& patterns);

private:
  fs::path root_;
  bool only_prints_;
  std::vector<std::pair<kind, json::object>> objects_;
  std::map<std::pair<kind, object_key>, std::string> files_;
  std::vector<std::string> uploads_;
};

} // namespace troupe::cli
