#pragma once

#include "base/duty.hpp"
#include "base/files.hpp"

#include <memory>
#include <optional>

namespace troupe::local {

class disk_reserve;

/// How clients find the node that runs in a data folder.
struct node_address {
  std::string url;
  std::string admin_url;
};

/// The folder that holds everything a node keeps. Only one node may have it open, though that is
/// two processes during a restart.
class data_dir {
public:
  /// Creates and locks the folder, and clears what a killed node left behind. A successor
  /// brings its predecessor's `lock` instead, and begins on standby.
  explicit data_dir(const fs::path& root, file_descriptor lock = {});
  data_dir(const data_dir&) = delete;
  data_dir& operator=(const data_dir&) = delete;
  ~data_dir();

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] fs::path database() const { return root_ / "store.db"; }
  [[nodiscard]] fs::path positions() const { return root_ / "positions.db"; }
  [[nodiscard]] fs::path ledger() const { return root_ / "ledger.db"; }
  [[nodiscard]] fs::path archives() const { return root_ / "archives"; }
  /// Beside the archives, so that a backup of those and of the database is whole.
  [[nodiscard]] fs::path secrets_key() const { return archives() / ".secrets-key"; }
  [[nodiscard]] fs::path logs() const { return root_ / "logs.db"; }
  [[nodiscard]] fs::path history() const { return root_ / "history.db"; }
  [[nodiscard]] fs::path certificates() const { return root_ / "acme"; }
  [[nodiscard]] fs::path volumes() const { return root_ / "volumes"; }
  /// Safe to delete.
  [[nodiscard]] fs::path build_caches() const { return root_ / "build-caches"; }
  /// For whatever lives no longer than this process.
  [[nodiscard]] const fs::path& run() const { return run_; }

  [[nodiscard]] const file_descriptor& lock() const { return lock_; }
  [[nodiscard]] const std::shared_ptr<duty>& own_duty() const { return duty_; }

  /// Holds no room until it is first refilled.
  [[nodiscard]] const std::shared_ptr<disk_reserve>& reserve() const { return reserve_; }

  // Each secret is generated on first use.
  [[nodiscard]] std::string admin_token() const;
  [[nodiscard]] std::string revision_key() const;
  [[nodiscard]] bool has_revision_key() const;

  /// Removes the run folders of successors that were killed.
  void remove_abandoned_runs() const;

  /// For a token that is kept elsewhere, so that clients of this folder have it too.
  void set_admin_token(const std::string& token) const;

  void announce(const node_address& address, pid_t first_process) const;

  /// `$XDG_STATE_HOME/troupe`.
  [[nodiscard]] static fs::path default_root();

  /// Nothing if no node runs in `root`, even if a killed one left its address.
  [[nodiscard]] static std::optional<node_address> find_node(const fs::path& root);
  [[nodiscard]] static std::string read_admin_token(const fs::path& root);

  /// Has the variables for the node's next process, as /proc shows them.
  [[nodiscard]] static fs::path next_environment(const fs::path& root) {
    return root / "next-environment";
  }

private:
  void take_over();

  fs::path root_;
  fs::path run_;
  file_descriptor lock_;
  std::shared_ptr<duty> duty_;
  std::shared_ptr<disk_reserve> reserve_;
};

} // namespace troupe::local
