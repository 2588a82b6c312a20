#include "k8s/sidecar/build_workspace.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "k8s/sidecar/runtime_port.hpp"
#include "net/blocking/client.hpp"
#include "resources/builds.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <thread>

namespace troupe::k8s {

namespace {

constexpr duration listen_limit = 1min;
constexpr std::size_t max_answer_bytes = 256U << 20U;
constexpr const char* source_name = "source";

/// The builder may run as another user, and writes into the source.
void share_with_everybody(const fs::path& path) {
  if (fs::is_symlink(path))
    return;
  fs::permissions(path, fs::perms::group_write | fs::perms::others_write, fs::perm_options::add);
  if (fs::is_directory(path))
    for (const auto& entry : fs::directory_iterator{path})
      share_with_everybody(entry.path());
}

/// A cache that is pruned or damaged only makes the build slower.
void restore_cache(const json::value& transfer) {
  try {
    if (!transfer.is_null())
      receive_code(transfer, cache_folder, false);
  } catch (const error&) {
  }
  fs::create_directory(cache_folder);
  share_with_everybody(cache_folder);
}

void await_builder() {
  for (const auto deadline = steady_clock::now() + listen_limit; !is_listened_on(builder_port);
       std::this_thread::sleep_for(20ms))
    if (steady_clock::now() >= deadline)
      throw error{errc::load_failed,
                  "the builder does not listen on port " + std::to_string(builder_port)};
}

/// The builder protocol gives the exit status only at the end of the log.
std::string reason_in(std::string_view log, int status) {
  static const RE2 last_words{R"((?:exit status|exited with status) (\d+)\W*$)"};
  std::string number;
  if (RE2::PartialMatch(log, last_words, &number))
    return "the build command exited with status " + number;
  constexpr std::size_t max_quoted_bytes = 300;
  return "the builder answered " + std::to_string(status) + ": " +
         valid_utf8(split(trim(log), '\n').back().substr(0, max_quoted_bytes));
}

} // namespace

json::object build_workspace::build(const json::value& order) {
  const std::scoped_lock lock{mutex_};
  const fs::path folder{packages_folder};
  const auto& source = value_at(order, {"source"});
  receive_code(source, folder / source_name, false);
  share_with_everybody(folder / source_name);
  restore_cache(value_at(order, {"cache"}));
  await_builder();

  int status = 0;
  json::value answer;
  try {
    const json::object request{{"srcPkgFilename", source_name},
                               {"command", text_at(order, {"command"})}};
    auto response = net::http_client{endpoint{"127.0.0.1", builder_port}}.send(
        {"POST", "/", {{"Content-Type", "application/json"}}, json::serialize(request)}, never);
    status = response.head().status;
    answer = json_or_null(response.read_body(max_answer_bytes));
  } catch (const error& broken) {
    return {{"reason", std::string{"the builder gave no answer: "} + broken.what()},
            {"fellSilent", true}};
  }

  json::object result;
  try {
    result["cacheDigest"] = pack(cache_folder, false, limits_in(source));
  } catch (const std::exception&) { // The cache is empty, or unfit for a zip.
  }
  auto log = text_at(answer, {"buildLogs"});
  // Keep more than the node stores, so that it sees that lines are left out.
  log.erase(0, log.size() - std::min(log.size(), 2 * max_stored_log_bytes));
  if (status != 200) {
    const auto reason = reason_in(log, status);
    if (log.ends_with(reason + '\n')) // The node appends the reason itself.
      log.resize(log.size() - reason.size() - 1);
    result["reason"] = reason;
  }
  result["log"] = valid_utf8(log);
  if (status != 200)
    return result;
  try {
    const auto name = text_at(answer, {"artifactFilename"});
    if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
      throw error{errc::load_failed, "the builder's answer names no result"};
    result["digest"] =
        pack(folder / name, value_at(order, {"keepArchive"}) == true, limits_in(source));
  } catch (const std::exception& thrown) {
    result["reason"] = valid_utf8(thrown.what());
  }
  return result;
}

std::string build_workspace::pack(const fs::path& content, bool keep_archive,
                                  const workers::unpack_limits& limits) {
  const auto archive = workers::pack_result(
      content, fs::path{packages_folder} / (".result-" + random_hex(8)), keep_archive, limits);
  return archives_.insert_or_assign(sha256_of_file(archive), archive).first->first;
}

void build_workspace::store(const json::value& transfer) {
  const std::scoped_lock lock{mutex_};
  send_archive(transfer, archives_.at(text_at(transfer, {"digest"})));
}

} // namespace troupe::k8s
