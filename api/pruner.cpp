#include "api/pruner.hpp"

#include "base/files.hpp"
#include "base/url.hpp"
#include "resources/archive_url.hpp"
#include "resources/builds.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

namespace troupe::api {

namespace {

constexpr int sweeps_per_period = 4;
/// Sweeps record claims even while pruning is off, since it may be turned on later.
constexpr duration longest_pause = 15min;
constexpr const char* claims_file = ".claims.json";

/// Reads the raw JSON, since even an invalid package or version refers to its archives.
std::set<std::string> archives_of(std::string_view package) {
  const auto code = parse_json_parts(package, {{"spec", "source", "url"},
                                               {"spec", "source", "checksum"},
                                               {"spec", "deployment", "url"},
                                               {"spec", "deployment", "checksum"},
                                               {"spec", "code", "url"},
                                               {"spec", "code", "checksum"},
                                               {"status", "conditions"}});
  std::set<std::string> ids;
  for (const auto* part : {"source", "deployment", "code"}) {
    ids.insert(query_parameter(text_at(code, {"spec", part, "url"}), "id"));
    // A download is kept under its checksum.
    auto checksum = text_at(code, {"spec", part, "checksum", "sum"});
    std::transform(checksum.begin(), checksum.end(), checksum.begin(), to_lower);
    ids.insert(std::move(checksum));
  }
  for (const auto& condition : items_at(code, {"status", "conditions"}))
    if (text_at(condition, {"type"}) == build_record::condition_type)
      ids.insert(build_record::from_text(text_at(condition, {"message"})).code);
  return ids;
}

void add_users(const context& api, list_objects request, archive_users& users) {
  do {
    auto page = api.node.list(request);
    for (const auto& stored : page.objects)
      for (const auto& id : archives_of(stored.json))
        users[id].insert(stored.key.ns);
    request.continue_token = std::move(page.continue_token);
  } while (!request.continue_token.empty());
}

} // namespace

void note_use(const fs::path& archive) {
  std::error_code is_gone;
  fs::last_write_time(archive, fs::file_time_type::clock::now(), is_gone);
}

std::set<std::string> stored_archives(const fs::path& folder) {
  std::set<std::string> ids;
  for (const auto& entry : fs::directory_iterator{folder})
    if (is_sha256_hex(entry.path().filename().string()))
      ids.insert(entry.path().filename());
  return ids;
}

pruner::pruner(const context& api) : api_{api} {
  if (!api_.config.has_api_role)
    return;
  try_to_sweep();
  thread_ = std::jthread{[this, period = api_.config.prune_after] {
    while (!stop_.is_raised(period > 0s ? std::min(period / sweeps_per_period, longest_pause)
                                        : longest_pause))
      try_to_sweep();
    try_to_sweep();
  }};
}

pruner::~pruner() {
  stop_.raise();
}

void pruner::try_to_sweep() noexcept {
  try {
    sweep();
  } catch (const std::exception& thrown) {
    spdlog::warn("cannot prune archives: {}", thrown.what());
  }
}

archive_users pruner::list_users() const {
  archive_users users;
  for (const auto& ns : api_.config.namespaces) {
    add_users(api_, {kind::package, ns, {}}, users);
    try {
      add_users(api_, {kind::version, ns, {}}, users);
    } catch (const error& problem) {
      if (problem.code() != errc::not_found) // Without the CRD, versions are packages.
        throw;
    }
  }
  return users;
}

void pruner::sweep() {
  const auto& config = api_.config;
  const auto ids = stored_archives(config.archives_dir);
  if (ids.empty())
    return;
  // A use is noted only at a sweep, so the last use may be one sweep later than the file says.
  const auto unused_since = fs::file_time_type::clock::now() - config.prune_after -
                            config.prune_after / sweeps_per_period;
  auto users = list_users();
  const auto file = config.archives_dir / claims_file;
  std::error_code is_gone;
  const auto recorded_at = fs::last_write_time(file, is_gone);
  const auto record = is_gone ? "" : read_file(file);
  archive_claims claims{record};
  std::vector<std::string> claimed_elsewhere;
  for (const auto& id : ids) {
    const auto path = config.archives_dir / id;
    const auto used_at = fs::last_write_time(path, is_gone);
    // A package may have referred to the archive between the last record and this node's start.
    const auto is_unaccounted =
        used_at < started_ && (!claims.knows(id) || (!has_swept_ && used_at > recorded_at));
    claims.update(id, seen_[id], users[id], is_unaccounted);
    if (!users[id].empty())
      note_use(path);
    else if (claims.is_claimed(id))
      claimed_elsewhere.push_back(id);
    else if (config.prune_after > 0s && !is_gone && used_at < unused_since &&
             fs::remove(path, is_gone))
      spdlog::info("pruned the archive {}, to which no package refers", id);
  }
  claims.keep_only(ids);
  if (claims.text() != record)
    replace_file(file, claims.text());
  note_use(file);
  if (!has_swept_ && !claimed_elsewhere.empty())
    spdlog::warn("keeping archives that no package refers to but that another store or namespace "
                 "may need ({}, such as {}); 'troupe archive delete' removes them",
                 claimed_elsewhere.size(), claimed_elsewhere.front());
  seen_ = std::move(users);
  has_swept_ = true;
}

} // namespace troupe::api
