#include "local/data_dir.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "local/disk_reserve.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fcntl.h>

#include <cstdlib>

namespace troupe::local {

namespace json = boost::json;

namespace {

constexpr const char* lock_file = "lock";
constexpr const char* address_file = "node.json";
constexpr const char* token_file = "admin-token";
constexpr const char* key_file = "revision-key";

/// Each successor has a run folder of its own, with random digits after this.
constexpr std::string_view later_run_prefix = "run-";
constexpr std::size_t later_run_digits = 16;

/// The other bytes are for `duty`.
struct flock first_byte() {
  return {F_WRLCK, SEEK_SET, 0, 1, 0};
}

bool is_later_run(const std::string& name) {
  return name.starts_with(later_run_prefix) &&
         name.size() == later_run_prefix.size() + later_run_digits &&
         parse_integer<std::uint64_t>(name.substr(later_run_prefix.size()), 16);
}

std::string read_secret(const fs::path& path) {
  std::string content{trim(decode_text(read_file(path)))};
  if (content.empty())
    throw error{errc::internal, path.string() + " is empty; delete it to get a new one"};
  return content;
}

std::string read_or_make_secret(const fs::path& path) {
  if (!fs::exists(path))
    replace_file(path, random_hex(32) + '\n');
  return read_secret(path);
}

} // namespace

data_dir::data_dir(const fs::path& root, file_descriptor lock) : lock_{std::move(lock)} {
  if (fs::create_directories(root))
    fs::permissions(root, fs::perms::owner_all);
  root_ = fs::canonical(root);
  const auto is_successor = static_cast<bool>(lock_);
  run_ = root_ /
         (is_successor ? std::string{later_run_prefix} + random_hex(later_run_digits / 2) : "run");
  if (std::error_code unknown; !is_successor)
    take_over();
  else if (!fs::equivalent(root_ / lock_file, "/proc/self/fd/" + std::to_string(lock_.get()),
                           unknown))
    throw error{errc::conflict, "a restart cannot change --data-dir; stop the node and start it"};
  duty_ = std::make_shared<duty>(root_ / lock_file,
                                 is_successor ? duty::phase::standby : duty::phase::active);
  (void)duty_->claim(run_.filename().string());
  remove_abandoned_runs();
  reserve_ = std::make_shared<disk_reserve>(root_ / "reserve");
  for (const auto& folder : {archives(), run()}) {
    fs::create_directory(folder);
    fs::permissions(folder, fs::perms::owner_all);
  }
}

void data_dir::take_over() {
  if (!fs::exists(root_ / lock_file) && !fs::exists(database()) &&
      fs::exists(fs::symlink_status(run())))
    throw error{
        errc::conflict,
        run().string() +
            " is not a node's, and a node would delete it; choose another folder with --data-dir"};
  lock_ = open_file(root_ / lock_file, O_RDWR | O_CREAT);
  if (auto range = first_byte(); fcntl(lock_.get(), F_OFD_SETLK, &range) != 0)
    throw error{errc::conflict, "a node is already running in " + root_.string() +
                                    "; stop it, or choose another folder with --data-dir"};
  fs::remove(root_ / address_file);
  fs::remove(next_environment(root_));
  remove_tree(run());
}

void data_dir::remove_abandoned_runs() const {
  std::error_code is_gone;
  for (fs::directory_iterator entry{root_, is_gone}, end; !is_gone && entry != end;
       entry.increment(is_gone))
    if (const std::string name = entry->path().filename();
        is_later_run(name) && entry->path() != run_ && !duty_->is_claimed_elsewhere(name))
      remove_tree(entry->path());
}

data_dir::~data_dir() {
  if (duty_->current() == duty::phase::active)
    remove_tree(root_ / address_file);
  remove_tree(run());
  remove_abandoned_runs();
}

std::string data_dir::admin_token() const {
  return read_or_make_secret(root_ / token_file);
}

std::string data_dir::revision_key() const {
  return read_or_make_secret(root_ / key_file);
}

bool data_dir::has_revision_key() const {
  return fs::exists(root_ / key_file);
}

void data_dir::set_admin_token(const std::string& token) const {
  replace_file(root_ / token_file, token + '\n');
}

void data_dir::announce(const node_address& address, pid_t first_process) const {
  const json::object content{{"version", 1},
                             {"pid", first_process},
                             {"url", address.url},
                             {"adminUrl", address.admin_url}};
  replace_file(root_ / address_file, json::serialize(content) + '\n');
}

fs::path data_dir::default_root() {
  if (const auto* state = std::getenv("XDG_STATE_HOME"); state != nullptr && *state == '/')
    return fs::path{state} / "troupe";
  if (const auto* home = std::getenv("HOME"); home != nullptr && *home != '\0')
    return fs::path{home} / ".local/state/troupe";
  throw error{errc::bad_request, "HOME is not set; name a data folder with TROUPE_DATA_DIR"};
}

std::optional<node_address> data_dir::find_node(const fs::path& root) {
  if (!fs::exists(root / address_file))
    return std::nullopt;
  // A stale address must not get the token: another program may listen there by now.
  const auto lock = open_file(root / lock_file, O_RDONLY);
  if (auto range = first_byte();
      fcntl(lock.get(), F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK)
    return std::nullopt;
  const auto content = json::parse(read_file(root / address_file));
  return node_address{content.at("url").as_string().c_str(),
                      content.at("adminUrl").as_string().c_str()};
}

std::string data_dir::read_admin_token(const fs::path& root) {
  return read_secret(root / token_file);
}

} // namespace troupe::local
