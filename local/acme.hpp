#pragma once

#include "base/duty.hpp"
#include "base/stop_flag.hpp"
#include "local/launcher/reaper.hpp"
#include "net/io/server_identity.hpp"

#include <functional>
#include <map>
#include <set>
#include <thread>

namespace troupe::local {

struct acme_settings {
  std::string email;
  std::string server; ///< The URL of the authority's directory.
};

/// Gets a certificate for each host that has none, and renews it when a third of its life is left.
/// It runs lego for that, which leaves its answers to the HTTP challenges below `challenges_root`.
class acme_client {
public:
  using host_source = std::function<std::set<std::string>()>;

  /// Gives `identity` the certificates that `folder` has already. Throws if lego is not installed.
  acme_client(acme_settings settings, const fs::path& folder,
              std::shared_ptr<net::server_identity> identity, host_source hosts,
              std::shared_ptr<const duty> own, const reaper& last_resort);
  acme_client(const acme_client&) = delete;
  acme_client& operator=(const acme_client&) = delete;
  ~acme_client() { stop_.raise(); }

  /// Call it once the challenges are served.
  void start();

  [[nodiscard]] fs::path challenges_root() const { return folder_ / "challenges"; }

  /// A sentence for each host whose last attempt failed. For any thread.
  [[nodiscard]] std::vector<std::string> problems() const;

private:
  struct setback {
    std::string cause;
    duration pause{};
    time_point retry_at;
  };

  void review();
  /// When the host needs a new certificate.
  [[nodiscard]] wall_time due_time(const std::string& host) const;
  void load(const std::string& host) const;
  void obtain(const std::string& host) const;
  [[nodiscard]] net::certificate_files files_of(const std::string& host) const;

  acme_settings settings_;
  fs::path folder_;
  fs::path program_;
  std::shared_ptr<net::server_identity> identity_;
  host_source hosts_;
  std::shared_ptr<const duty> duty_;
  const reaper& last_resort_;
  mutable std::mutex mutex_;
  std::map<std::string, setback> setbacks_;     ///< Only the thread changes them.
  std::map<std::string, wall_time> next_looks_; ///< A look may read every certificate.
  stop_flag stop_;
  std::jthread thread_;
};

} // namespace troupe::local
