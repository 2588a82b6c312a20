#include "net/brokers/nats_link.hpp"

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace troupe::net {

namespace {

constexpr std::int64_t answer_limit_ms = 5000;

using message_pointer = c_pointer<natsMsg, natsMsg_Destroy>;

std::string text_of(const char* text) {
  return text != nullptr ? text : "";
}

/// `get` fills in an array that we must free, and its size.
template <class Get>
std::vector<std::string> strings_from(Get get) {
  const char** items = nullptr;
  int count = 0;
  if (get(&items, &count) != NATS_OK)
    return {};
  const c_pointer<void, std::free> owned{static_cast<void*>(items)};
  return {items, items + count};
}

nats_message copy_of(natsMsg* message) {
  nats_message copy{text_of(natsMsg_GetSubject(message)), text_of(natsMsg_GetReply(message))};
  if (const auto size = natsMsg_GetDataLength(message); size > 0)
    copy.body.assign(natsMsg_GetData(message), static_cast<std::size_t>(size));
  for (const auto& name :
       strings_from([&](auto... to) { return natsMsgHeader_Keys(message, to...); }))
    for (auto& value : strings_from(
             [&](auto... to) { return natsMsgHeader_Values(message, name.c_str(), to...); }))
      copy.headers.emplace_back(name, std::move(value));
  return copy;
}

std::vector<std::string> urls_of(const subscription_plan& plan) {
  const auto list = setting(plan, "natsserver");
  std::vector<std::string> urls;
  for (const auto url : split(list, ','))
    if (!trim(url).empty())
      urls.emplace_back(trim(url));
  return urls;
}

std::string without_credentials(std::vector<std::string> urls) {
  for (auto& url : urls)
    url.erase(0, url.rfind('@') + 1);
  return join(urls, ",");
}

/// The library's own words, without its source file and line.
std::string cause_of(natsStatus status) {
  auto last = NATS_OK;
  const auto detail = text_of(nats_GetLastError(&last));
  const auto start = detail.find("): ");
  if (last != status || start == std::string::npos || detail.find('@') != std::string::npos)
    return natsStatus_GetText(status);
  return detail.substr(start + 3);
}

} // namespace

struct nats_link::arrivals {
  broker::waker wake;
  std::mutex mutex = {};
  std::vector<nats_message> messages = {};
};

nats_link::nats_link(const subscription_plan& plan, broker::waker wake)
    : servers_{without_credentials(urls_of(plan))}, inbox_{"_INBOX." + random_hex(11)},
      arrivals_{std::make_shared<arrivals>(std::move(wake))} {
  natsConnection* opened = nullptr;
  check(natsConnection_Connect(&opened, options_of(plan).get()), "connect");
  connection_.reset(opened);

  // The library may still deliver after this object is gone, so it shares ownership of the queue.
  using share = std::shared_ptr<arrivals>;
  auto its_share = std::make_unique<share>(arrivals_);
  const auto deliver = [](natsConnection*, natsSubscription*, natsMsg* message, void* closure) {
    auto& into = **static_cast<share*>(closure);
    auto copy = copy_of(message_pointer{message}.get());
    {
      const std::scoped_lock lock{into.mutex};
      into.messages.push_back(std::move(copy));
    }
    into.wake();
  };
  natsSubscription* made = nullptr;
  check(natsConnection_Subscribe(&made, opened, (inbox_ + ".>").c_str(), deliver, its_share.get()),
        "subscribe");
  subscription_.reset(made);
  const auto let_go = [](void* closure) { delete static_cast<share*>(closure); };
  check(natsSubscription_SetOnCompleteCB(made, let_go, its_share.get()), "subscribe");
  (void)its_share.release(); // NOLINT(bugprone-unused-return-value): `let_go` has it.
  // No limit on pending messages: our pull requests already bound them.
  check(natsSubscription_SetPendingLimits(made, -1, -1), "subscribe");
}

c_pointer<natsOptions, natsOptions_Destroy> nats_link::options_of(const subscription_plan& plan) {
  natsOptions* options = nullptr;
  check(natsOptions_Create(&options), "connect");
  c_pointer<natsOptions, natsOptions_Destroy> owned{options};
  const auto set = [&](const std::string& what, auto setter, auto... values) {
    check(setter(options, values...), "use the " + what);
  };
  const auto text = [&](const char* name) {
    const auto found = plan.settings.find(name);
    return found == plan.settings.end() ? nullptr : found->second.c_str();
  };
  const auto urls = urls_of(plan);
  std::vector<const char*> pointers;
  pointers.reserve(urls.size());
  for (const auto& url : urls)
    pointers.push_back(url.c_str());
  set("natsServer", natsOptions_SetServers, pointers.data(), static_cast<int>(pointers.size()));
  set("options", natsOptions_SetName, ("troupe " + plan.trigger.text()).c_str());
  set("options", natsOptions_SetAllowReconnect, false);
  set("options", natsOptions_SetPingInterval, answer_limit_ms);
  set("options", natsOptions_SetWriteDeadline, answer_limit_ms);
  set("options", natsOptions_SetSendAsap, true);
  // Without a handler, the library prints errors that `check` reports anyway.
  const natsErrHandler ignore = [](natsConnection*, natsSubscription*, natsStatus, void*) {};
  set("options", natsOptions_SetErrorHandler, ignore, nullptr);

  // The library pays no attention to the scheme.
  if (wants_tls(plan) ||
      std::ranges::any_of(urls, [](const std::string& url) { return url.starts_with("tls://"); }))
    set("tls", natsOptions_SetSecure, true);
  if (text("ca") != nullptr)
    set("ca", natsOptions_SetCATrustedCertificates, text("ca"));
  if (text("cert") != nullptr || text("key") != nullptr)
    set("cert and key", natsOptions_SetCertificatesChain, text("cert"), text("key"));
  if (is_enabled(setting(plan, "unsafessl")))
    set("unsafeSsl", natsOptions_SkipServerVerification, true);
  if (text("username") != nullptr)
    set("username", natsOptions_SetUserInfo, text("username"), text("password"));
  if (text("token") != nullptr)
    set("token", natsOptions_SetToken, text("token"));
  if (text("creds") != nullptr) {
    // The library reads credentials only from a file.
    creds_ = file_descriptor{memfd_create("creds", MFD_CLOEXEC)};
    write_all(creds_, setting(plan, "creds") + '\n');
    set("creds", natsOptions_SetUserCredentialsFromFiles,
        ("/proc/self/fd/" + std::to_string(creds_.get())).c_str(), nullptr);
  }
  return owned;
}

std::vector<nats_message> nats_link::take() {
  const std::scoped_lock lock{arrivals_->mutex};
  return std::exchange(arrivals_->messages, {});
}

void nats_link::close_inbox() {
  check(natsSubscription_DrainTimeout(subscription_.get(), answer_limit_ms), "unsubscribe");
  check(natsSubscription_WaitForDrainCompletion(subscription_.get(), answer_limit_ms),
        "unsubscribe");
}

void nats_link::publish(const nats_message& message) {
  natsMsg* made = nullptr;
  check(natsMsg_Create(&made, message.subject.c_str(),
                       message.reply_to.empty() ? nullptr : message.reply_to.c_str(),
                       message.body.data(), static_cast<int>(message.body.size())),
        "publish");
  const message_pointer owned{made};
  for (const auto& [name, value] : message.headers)
    check(natsMsgHeader_Add(made, name.c_str(), value.c_str()), "publish");
  check(natsConnection_PublishMsg(connection_.get(), made), "publish");
}

void nats_link::flush() {
  check(natsConnection_FlushTimeout(connection_.get(), answer_limit_ms), "write");
}

std::string nats_link::request(const std::string& subject, const std::string& body) {
  natsMsg* answer = nullptr;
  const auto status = natsConnection_RequestString(&answer, connection_.get(), subject.c_str(),
                                                   body.c_str(), answer_limit_ms);
  const message_pointer owned{answer};
  if (status == NATS_NO_RESPONDERS)
    throw error{errc::unavailable, "NATS at " + servers_ + " does not have JetStream enabled"};
  check(status, "ask " + subject);
  return copy_of(answer).body;
}

void nats_link::check_connection() const {
  if (natsConnection_Status(connection_.get()) != NATS_CONN_STATUS_CONNECTED)
    throw error{errc::unavailable, "lost the connection to NATS at " + servers_};
}

void nats_link::check(natsStatus status, const std::string& action) const {
  if (status == NATS_OK)
    return;
  auto cause = cause_of(status);
  // A missing permission shows only as a timeout.
  if (const char* said = nullptr;
      connection_ && natsConnection_GetLastError(connection_.get(), &said) == NATS_NOT_PERMITTED)
    cause = text_of(said);
  throw error{status == NATS_MAX_PAYLOAD ? errc::too_large : errc::unavailable,
              "NATS at " + servers_ + ": cannot " + action + ": " + cause};
}

} // namespace troupe::net
