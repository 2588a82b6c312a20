#include "api/pruner.hpp"

#include "messages/archive_url.hpp"
#include "messages/builds.hpp"
#include "net/io/files.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

namespace troupe::api {

namespace {

constexpr int sweeps_per_period = 4;

/// From the JSON, since even a package that is invalid refers to its archives.
void add_references(const json::value& code, std::set<std::string>& ids) {
  for (const auto* part : {"source", "deployment"}) {
    ids.insert(value_after(archive_query, text_at(code, {"spec", part, "url"})));
    // A download is kept under its checksum.
    auto checksum = text_at(code, {"spec", part, "checksum", "sum"});
    std::transform(checksum.begin(), checksum.end(), checksum.begin(), to_lower);
    ids.insert(std::move(checksum));
  }
  for (const auto& condition : items_at(code, {"status", "conditions"}))
    if (text_at(condition, {"type"}) == build_record::condition_type)
      ids.insert(build_record::from_text(text_at(condition, {"message"})).code);
}

} // namespace

void note_use(const fs::path& archive) {
  std::error_code is_gone;
  fs::last_write_time(archive, fs::file_time_type::clock::now(), is_gone);
}

pruner::pruner(const context& api) : api_{api} {
  if (api_.config.has_api_role && api_.config.prune_after > 0s)
    thread_ = std::jthread{[this] {
      while (!stop_.is_raised(api_.config.prune_after / sweeps_per_period)) {
        try {
          sweep();
        } catch (const std::exception& thrown) {
          spdlog::warn("cannot prune archives: {}", thrown.what());
        }
      }
    }};
}

void pruner::sweep() const {
  const auto& config = api_.config;
  if (fs::is_empty(config.archives_dir))
    return;
  // A use is noted only at a sweep, so the last one may have been that much later.
  const auto unused_since = fs::file_time_type::clock::now() - config.prune_after -
                            config.prune_after / sweeps_per_period;
  std::set<std::string> referred_to;
  for (const auto& ns : config.namespaces) {
    list_objects request{kind::package, ns, {}};
    do {
      auto page = api_.node.list(request);
      for (const auto& stored : page.objects)
        add_references(parse_json_cut_at(stored.json, max_json_depth), referred_to);
      request.continue_token = std::move(page.continue_token);
    } while (!request.continue_token.empty());
  }

  for (const auto& entry : fs::directory_iterator{config.archives_dir}) {
    const auto id = entry.path().filename().string();
    std::error_code is_gone;
    if (referred_to.contains(id))
      note_use(entry.path());
    else if (is_sha256_hex(id) && fs::last_write_time(entry.path(), is_gone) < unused_since &&
             !is_gone && fs::remove(entry.path(), is_gone))
      spdlog::info("pruned the archive {}, to which no package refers", id);
  }
}

} // namespace troupe::api
