#include "local/data_dir.hpp"

#include "messages/digest.hpp"
#include "messages/failure.hpp"
#include "messages/text.hpp"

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

struct flock whole_file() {
  struct flock range {};
  range.l_type = F_WRLCK;
  return range;
}

std::string read_secret(const fs::path& path) {
  std::string content{trim(without_bom(read_file(path)))};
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

data_dir::data_dir(const fs::path& root) {
  if (fs::create_directories(root))
    fs::permissions(root, fs::perms::owner_all);
  root_ = fs::canonical(root);
  if (!fs::exists(root_ / lock_file) && !fs::exists(database()) &&
      fs::exists(fs::symlink_status(run())))
    throw error{
        errc::conflict,
        run().string() +
            " is not a node's, and a node would delete it; choose another folder with --data-dir"};
  lock_ = open_file(root_ / lock_file, O_RDWR | O_CREAT);
  if (auto range = whole_file(); fcntl(lock_.get(), F_OFD_SETLK, &range) != 0)
    throw error{errc::conflict, "a node is already running in " + root_.string() +
                                    "; stop it, or choose another folder with --data-dir"};
  fs::remove(root_ / address_file);
  remove_tree(run());
  for (const auto& folder : {archives(), run()}) {
    fs::create_directory(folder);
    fs::permissions(folder, fs::perms::owner_all);
  }
}

data_dir::~data_dir() {
  remove_tree(root_ / address_file);
  remove_tree(run());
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

void data_dir::announce(const node_address& address) const {
  const json::object content{
      {"version", 1}, {"pid", getpid()}, {"url", address.url}, {"adminUrl", address.admin_url}};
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
  if (auto range = whole_file();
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
