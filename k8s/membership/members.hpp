#pragma once

#include "k8s/installation.hpp"
#include "messages/nodes.hpp"

#include <mutex>

namespace troupe::k8s {

[[nodiscard]] member member_of(const json::value& pod);

/// An installation's nodes, as its pods tell. Safe to use from several threads.
class member_list {
public:
  /// Gets all members whenever one has changed, never on two threads at once.
  using listener = std::function<void(std::vector<member>)>;

  member_list(const installation& ours, listener tell);

  /// Blocks until the client is stopped.
  void follow(const api_client& api);

  /// Lists the pods again, since a watch may lag without showing it.
  void catch_up(const api_client& api);

private:
  void publish() const;

  collection pods_;
  listener tell_;
  std::mutex mutex_;
  std::map<std::string, member> members_;
  store_version version_ = 0;
};

} // namespace troupe::k8s
