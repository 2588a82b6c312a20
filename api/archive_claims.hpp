#pragma once

#include "base/json.hpp"

#include <map>
#include <set>

namespace troupe::api {

/// For each archive's id, the namespaces whose packages refer to it.
using archive_users = std::map<std::string, std::set<std::string>>;

/// Which namespaces may still need each archive. A namespace's claim ends only when a node sees its
/// last reference go. A store that lacks a reference from the start proves nothing: it may be an
/// old backup, or the namespace may no longer be served.
class archive_claims {
public:
  /// Throws if a newer release wrote the text. Text that is damaged holds no claims.
  explicit archive_claims(std::string_view stored);

  [[nodiscard]] std::string text() const;

  /// Updates one archive's claims. `before` and `now` are the namespaces that referred to it at the
  /// last sweep and at this one. `is_unaccounted` means that a reference may have been missed.
  void update(const std::string& id, const std::set<std::string>& before,
              const std::set<std::string>& now, bool is_unaccounted);

  void keep_only(const std::set<std::string>& ids);

  [[nodiscard]] bool knows(const std::string& id) const { return claims_.contains(id); }
  [[nodiscard]] bool is_claimed(const std::string& id) const { return !claims_.at(id).empty(); }

private:
  archive_users claims_;
};

} // namespace troupe::api
