#pragma once

#include "base/failure.hpp"
#include "net/blocking/client.hpp"
#include "net/blocking/socket_bridge.hpp"

#include <curl/curl.h>

#include <deque>
#include <mutex>

namespace troupe::net {

/// A multi handle of libcurl's, which holds the connections of its past transfers.
using session = std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)>;

/// Idle sessions, for any thread. One session can serve only one thread at a time.
class session_pool {
public:
  /// Null if there is none.
  [[nodiscard]] session take();
  void give_back(session idle);

private:
  std::mutex mutex_;
  std::vector<session> idle_;
};

/// One request and its response. libcurl pushes a body to callbacks, and our readers pull it, so
/// the transfer runs only while somebody waits for it.
class transfer {
public:
  transfer(const std::string& url, const std::string& target, const client_options& options,
           std::shared_ptr<session_pool> sessions, wait_limit limit);
  transfer(const transfer&) = delete;
  transfer& operator=(const transfer&) = delete;
  ~transfer();

  void use(std::unique_ptr<socket_bridge> bridge) { bridge_ = std::move(bridge); }
  void set_limit(const wait_limit& limit);

  /// Returns once the response's head has come.
  void send(client_request request);

  /// Only connects, for use in place of `send`.
  void connect();

  [[nodiscard]] const message_head& head() const { return head_; }
  [[nodiscard]] bool read_some(std::string& body);
  [[nodiscard]] bool has_input(duration max_wait);
  [[nodiscard]] file_descriptor take_connection();
  [[nodiscard]] file_descriptor duplicate_socket() const;
  [[nodiscard]] CURL* handle() const { return handle_.get(); }

private:
  template <class Value>
  void set(CURLoption option, Value value);
  template <class Value>
  [[nodiscard]] Value info(CURLINFO which) const;

  void set_tls(const tls_options& tls);
  void set_headers();
  void set_body();

  // libcurl's callbacks.
  static int before_request(transfer* self, char*, char*, int, int);
  static std::size_t on_header(char* line, std::size_t, std::size_t size, transfer* self);
  static std::size_t on_body(char* bytes, std::size_t, std::size_t size, transfer* self);
  static std::size_t fill_upload(char* into, std::size_t, std::size_t room, transfer* self);

  /// Runs the transfer until it has ended or `is_met`. Returns false if `until` comes first.
  bool run(const std::function<bool()>& is_met, time_point until);
  void wait(time_point until);
  void run_within_limit(const std::function<bool()>& is_met);
  void read_head();
  /// Whether any byte of the request has been written.
  [[nodiscard]] bool has_sent() const;
  [[nodiscard]] failure explain(CURLcode code) const;

  using string_list = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;
  static void append(string_list& list, const std::string& line);

  std::shared_ptr<session_pool> sessions_; ///< Null if connections are not kept.
  session session_;
  std::unique_ptr<socket_bridge> bridge_;
  wait_limit limit_;
  bool follows_redirects_;
  bool is_local_;

  // What libcurl points into.
  client_request request_;
  string_list headers_{nullptr, curl_slist_free_all};
  string_list connect_to_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_;

  std::string host_; ///< The name that the server's certificate must have.
  std::string upload_;
  std::optional<long> setup_bytes_; ///< Sent to a proxy before the request began.
  bool has_used_tls_ = false;
  bool has_head_ = false;
  std::deque<std::string> head_text_;
  message_head head_;
  std::string body_;
  std::optional<CURLcode> result_;
  std::optional<failure> abort_cause_;
};

} // namespace troupe::net
