#pragma once

#include "base/files.hpp"
#include "cli/command.hpp"
#include "resources/kinds.hpp"

#include <map>

namespace troupe::cli {

/// What `--spec` and `--dry` write to, in place of an installation.
class spec_writer {
public:
  explicit spec_writer(const arguments& args);

  [[nodiscard]] json::array list(kind what) const;
  [[nodiscard]] json::object get(kind what, const object_key& key) const;
  json::object write(kind what, json::object object, bool only_check);

  /// Returns the archive reference for a package. The next `write` also writes the upload's spec.
  [[nodiscard]] json::object add_upload(const std::string& name,
                                        const std::vector<std::string>& patterns,
                                        const std::vector<std::string>& exclusions);

private:
  fs::path root_;
  bool only_prints_;
  std::vector<std::pair<kind, json::object>> objects_;
  std::map<std::pair<kind, object_key>, std::string> files_;
  std::vector<std::string> uploads_;
};

} // namespace troupe::cli
