#pragma once

#include "net/io/files.hpp"

#include <optional>

namespace troupe::local {

/// How clients find the node that runs in a data folder.
struct node_address {
  std::string url;
  std::string admin_url;
};

/// The folder that holds everything a node keeps. Only one node may have it open.
class data_dir {
public:
  /// Creates and locks it, and clears what a node that was killed left behind.
  explicit data_dir(const fs::path& root);
  data_dir(const data_dir&) = delete;
  data_dir& operator=(const data_dir&) = delete;
  ~data_dir();

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] fs::path database() const { return root_ / "store.db"; }
  [[nodiscard]] fs::path positions() const { return root_ / "positions.db"; }
  [[nodiscard]] fs::path archives() const { return root_ / "archives"; }

  /// For whatever lives no longer than the node.
  [[nodiscard]] fs::path run() const { return root_ / "run"; }

  // Each is made on first use.
  [[nodiscard]] std::string admin_token() const;
  [[nodiscard]] std::string revision_key() const;
  [[nodiscard]] bool has_revision_key() const;

  /// For a token that is kept elsewhere, so that clients of this folder have it too.
  void set_admin_token(const std::string& token) const;

  void announce(const node_address& address) const;

  /// `$XDG_STATE_HOME/troupe`.
  [[nodiscard]] static fs::path default_root();

  /// Nothing if no node runs there, even if a killed one left its address.
  [[nodiscard]] static std::optional<node_address> find_node(const fs::path& root);
  [[nodiscard]] static std::string read_admin_token(const fs::path& root);

private:
  fs::path root_;
  net::file_descriptor lock_;
};

} // namespace troupe::local
