#pragma once

#include "base/file_descriptor.hpp"
#include "base/json.hpp"
#include "net/brokers/broker.hpp"

#include <nats/nats.h>

namespace troupe::net {

struct nats_message {
  std::string subject;
  std::string reply_to = {};
  header_list headers = {};
  std::string body = {};
};

/// One connection to NATS, with an inbox. It never reconnects. A failure is thrown.
class nats_link {
public:
  nats_link(const subscription_plan& plan, broker::waker wake);

  /// A subject prefix: `take` returns the messages that are sent to `INBOX.anything`.
  [[nodiscard]] const std::string& inbox() const { return inbox_; }
  [[nodiscard]] std::vector<nats_message> take();
  /// Unsubscribes, and returns once the last message is ready for `take`.
  void close_inbox();

  /// Throws `errc::too_large` if the message exceeds the server's limit.
  void publish(const nats_message& message);
  /// Returns once the server has all that was published.
  void flush();
  [[nodiscard]] std::string request(const std::string& subject, const std::string& body);

  /// Throws if the connection is lost.
  void check_connection() const;

private:
  struct arrivals;

  [[nodiscard]] c_pointer<natsOptions, natsOptions_Destroy>
  options_of(const subscription_plan& plan);
  void check(natsStatus status, const std::string& action) const;

  std::string servers_; ///< Without credentials.
  std::string inbox_;
  file_descriptor creds_;
  std::shared_ptr<arrivals> arrivals_;
  c_pointer<natsConnection, natsConnection_Destroy> connection_;
  c_pointer<natsSubscription, natsSubscription_Destroy> subscription_;
};

} // namespace troupe::net
