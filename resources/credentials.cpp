#include "resources/credentials.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "resources/names.hpp"

#include <fmt/core.h>

namespace troupe {

namespace {

/// Far too many to guess, so a fast hash protects them as well as a slow one.
constexpr std::size_t random_bytes = 24;

} // namespace

std::string credential::generate() {
  auto text = fmt::format("{}{}_{}", credential_prefix, key.ns, random_hex(random_bytes));
  hash = sha256{}.add(text).hex();
  return text;
}

void credential::store_in(json::object& secret) const {
  object_at(secret, {"metadata", "labels"})[credential_label] = key.name;
  const auto store = [&](std::string_view field, std::string_view value) {
    if (!value.empty())
      object_at(secret, {"data"})[field] = base64_encode(value);
  };
  store("sha256", hash);
  store("expires", expires == wall_time::max() ? "" : precise_timestamp(expires));
  store("tools", calls_tools ? "true" : "");
  store("namespace", only_within);
  store("readOnly", is_read_only ? "true" : "");
  store("routes", join(routes, "\n"));
}

std::optional<credential> credential::from(const file_set& secret) {
  const auto name = secret.meta.labels.find(credential_label);
  if (name == secret.meta.labels.end())
    return std::nullopt;
  const auto& files = secret.spec.files;
  const auto value_of = [&](const char* field) {
    return files.contains(field) ? files.at(field) : "";
  };
  const auto expires =
      files.contains("expires") ? parse_timestamp(value_of("expires")) : wall_time::max();
  if (!expires || !is_dns_label(name->second) || !is_sha256_hex(value_of("sha256")))
    return std::nullopt;
  credential found{.key = {secret.meta.key.ns, name->second},
                   .hash = value_of("sha256"),
                   .expires = *expires,
                   .calls_tools = value_of("tools") == "true",
                   .only_within = value_of("namespace"),
                   .is_read_only = files.contains("readOnly")};
  if (files.contains("routes"))
    for (const auto line : split(files.at("routes"), '\n'))
      found.routes.emplace_back(line);
  return found;
}

std::string locator_of(std::string_view text) {
  const auto parts = split(text, '_');
  if (!text.starts_with(credential_prefix) || parts.size() != 3)
    return {};
  return fmt::format("{}/{}", parts[1], sha256{}.add(text).hex());
}

} // namespace troupe
