#include "api/archive_claims.hpp"

#include "base/failure.hpp"

namespace troupe::api {

namespace {

constexpr std::int64_t format_version = 1;

/// Stands for an unknown namespace. No real namespace can have this name.
constexpr const char* unknown_namespace = "*";

} // namespace

archive_claims::archive_claims(std::string_view stored) {
  const auto content = json_or_null(stored);
  if (number_at(content, {"version"}) > format_version)
    throw error{errc::unsupported, "a newer release has recorded who uses them"};
  for (const auto& archive : members_at(content, {"archives"})) {
    auto& namespaces = claims_[archive.key()];
    for (const auto& ns : items_at(archive.value(), {}))
      namespaces.insert(text_at(ns, {}));
  }
}

std::string archive_claims::text() const {
  json::object archives;
  for (const auto& [id, namespaces] : claims_)
    archives[id] = json::array(namespaces.begin(), namespaces.end());
  return json::serialize(
      json::object{{"version", format_version}, {"archives", std::move(archives)}});
}

void archive_claims::update(const std::string& id, const std::set<std::string>& before,
                            const std::set<std::string>& now, bool is_unaccounted) {
  auto& namespaces = claims_[id];
  if (is_unaccounted && namespaces.empty())
    namespaces.insert(unknown_namespace);
  for (const auto& ns : before)
    namespaces.erase(ns);
  if (!now.empty())
    namespaces.erase(unknown_namespace);
  namespaces.insert(now.begin(), now.end());
}

void archive_claims::keep_only(const std::set<std::string>& ids) {
  std::erase_if(claims_, [&](const auto& one) { return !ids.contains(one.first); });
}

} // namespace troupe::api
