#include "base/disk.hpp"
#include "ledger/backend.hpp"

#include <set>

namespace troupe::ledger {

namespace {

class sqlite_row final : public row {
public:
  explicit sqlite_row(const database::row& found) : found_{found} {}

  [[nodiscard]] std::string_view bytes(int column) const override { return found_.view(column); }
  [[nodiscard]] std::uint64_t number(int column) const override { return found_.number(column); }

private:
  const database::row& found_;
};

class sqlite_connection final : public connection {
public:
  explicit sqlite_connection(const std::filesystem::path& file)
      : folder_{file.parent_path()},
        database_{file, "restore it from a backup, or move it away to begin with an empty one"} {
    database_.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                     "PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 8388608");
  }

  void begin(access mode) override {
    disk_.reset();
    database_.query(mode == access::write ? "BEGIN IMMEDIATE" : "BEGIN");
  }

  void commit() override { database_.query("COMMIT"); }

  void query(const std::string& sql, std::span<const parameter> parameters,
             const std::function<void(const row&)>& visit) override {
    database_.query(statements_.insert(sql).first->c_str(), parameters,
                    [&](const database::row& found) {
                      if (visit)
                        visit(sqlite_row{found});
                      return true;
                    });
  }

  bool has_room(std::uint64_t bytes) override {
    if (!disk_)
      disk_ = measure_disk(folder_);
    if (!disk_)
      return true;
    // The bytes go to the journal, and from there to the file unless that has free pages.
    const auto margin = 4 * disk_->reserve_bytes();
    if (disk_->available < margin + 2 * bytes &&
        (disk_->available < margin / 2 + bytes || free_bytes() < 2 * bytes))
      return false;
    disk_->available -= bytes;
    return true;
  }

private:
  [[nodiscard]] std::uint64_t free_bytes() {
    return database_.read_number("PRAGMA freelist_count") *
           database_.read_number("PRAGMA page_size");
  }

  std::filesystem::path folder_;
  std::set<std::string> statements_; ///< `database` knows a statement by the address of its text.
  database database_;
  std::optional<disk_space> disk_; ///< Measured once in a transaction.
};

} // namespace

backend sqlite_backend(const std::filesystem::path& file) {
  if (file.has_parent_path())
    std::filesystem::create_directories(file.parent_path());
  return {"sqlite", file, "TEXT", "INTEGER",
          [file](const stop_flag&) { return std::make_unique<sqlite_connection>(file); }};
}

} // namespace troupe::ledger
