#include "local/store/position_file.hpp"

#include "base/sqlite.hpp"

namespace troupe::local {

namespace {

constexpr std::uint64_t format_version = 1;

constexpr const char* schema = R"(
  CREATE TABLE positions (uid TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
  PRAGMA user_version = 1;
)";

class position_file final : public position_store {
public:
  explicit position_file(const std::filesystem::path& file)
      : database_{file, "delete it and restart the node, whose timers then start afresh"} {
    database_.verify();
    database_.prepare(format_version, schema);
  }

  string_map load() override {
    string_map all;
    database_.query("SELECT uid, json FROM positions", {}, [&](const database::row& row) {
      all[row.text(0)] = row.text(1);
      return true;
    });
    return all;
  }

  std::optional<std::string> load_again(const std::string& uid) override {
    std::string json;
    database_.query("SELECT json FROM positions WHERE uid = ?", {uid},
                    [&](const database::row& row) {
                      json = row.text(0);
                      return false;
                    });
    return json;
  }

  std::map<std::string, failure> save(const edits& wanted) override {
    database_.transaction([&] {
      for (const auto& [uid, json] : wanted) {
        if (json)
          database_.query("INSERT OR REPLACE INTO positions VALUES (?, ?)", {uid, *json});
        else
          database_.query("DELETE FROM positions WHERE uid = ?", {uid});
      }
    });
    return {};
  }

private:
  database database_;
};

} // namespace

std::unique_ptr<position_store> open_position_file(const std::filesystem::path& file) {
  return std::make_unique<position_file>(file);
}

} // namespace troupe::local
