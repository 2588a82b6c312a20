#include "net/blocking/transfer.hpp"

#include "base/build_info.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

namespace troupe::net {

namespace {

constexpr std::size_t max_idle_sessions = 8;
constexpr long connect_limit_seconds = 10;
constexpr long max_redirects = 10;
/// With the kernel's nine probes, a watch notices a server that vanished within a minute.
constexpr long keep_alive_seconds = 5;

session session_from(session_pool* pool) {
  [[maybe_unused]] static const auto once = curl_global_init(CURL_GLOBAL_DEFAULT);
  auto kept = pool != nullptr ? pool->take() : session{nullptr, curl_multi_cleanup};
  return kept ? std::move(kept) : session{curl_multi_init(), curl_multi_cleanup};
}

bool is_loopback(std::string_view host) {
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == host.npos);
}

} // namespace

session session_pool::take() {
  const std::scoped_lock lock{mutex_};
  if (idle_.empty())
    return {nullptr, curl_multi_cleanup};
  auto newest = std::move(idle_.back());
  idle_.pop_back();
  return newest;
}

void session_pool::give_back(session idle) {
  const std::scoped_lock lock{mutex_};
  if (idle_.size() < max_idle_sessions)
    idle_.push_back(std::move(idle));
}

template <class Value>
void transfer::set(CURLoption option, Value value) {
  if (const auto code = curl_easy_setopt(handle(), option, value); code != CURLE_OK)
    throw error{errc::bad_request,
                fmt::format("cannot make the request: {}", curl_easy_strerror(code))};
}

template <class Value>
Value transfer::info(CURLINFO which) const {
  Value value{};
  curl_easy_getinfo(handle(), which, &value);
  return value;
}

transfer::transfer(const std::string& url, const std::string& target, const client_options& options,
                   std::shared_ptr<session_pool> sessions, wait_limit limit)
    : sessions_{std::move(sessions)}, session_{session_from(sessions_.get())},
      limit_{std::move(limit)}, follows_redirects_{options.follows_redirects},
      is_local_{!options.unix_socket.empty()}, handle_{curl_easy_init(), curl_easy_cleanup} {
  if (!session_ || !handle_)
    throw error{errc::unavailable, "libcurl has no memory or no descriptor for a request"};
  const server_url server{url};
  if (server.is_tls && !options.tls_name.empty()) {
    host_ = options.tls_name;
    set(CURLOPT_URL,
        fmt::format("https://{}:{}{}{}", host_, server.port, server.path, target).c_str());
    append(connect_to_, "::" + server.authority());
    append(headers_, "Host: " + server.authority());
    set(CURLOPT_CONNECT_TO, connect_to_.get());
  } else {
    host_ = server.host;
    set(CURLOPT_URL, (url + target).c_str());
  }
  if (options.unix_socket.starts_with('@'))
    set(CURLOPT_ABSTRACT_UNIX_SOCKET, options.unix_socket.c_str() + 1);
  else if (is_local_)
    set(CURLOPT_UNIX_SOCKET_PATH, options.unix_socket.c_str());
  if (!options.uses_proxy || is_loopback(server.host))
    set(CURLOPT_PROXY, "");
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTP_VERSION,
      static_cast<long>(options.speaks_http2 ? CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE
                                             : CURL_HTTP_VERSION_1_1));
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_FOLLOWLOCATION, follows_redirects_ ? 1L : 0L);
  set(CURLOPT_MAXREDIRS, max_redirects);
  set(CURLOPT_CONNECTTIMEOUT, connect_limit_seconds);
  set(CURLOPT_MAXAGE_CONN, static_cast<long>(options.keeps_connections_for / 1s));
  set(CURLOPT_TCP_KEEPALIVE, is_local_ ? 0L : 1L);
  set(CURLOPT_TCP_KEEPIDLE, keep_alive_seconds);
  set(CURLOPT_TCP_KEEPINTVL, keep_alive_seconds);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L); // Or giving up would wait for a name lookup that is under way.
  set(CURLOPT_ERRORBUFFER, detail_.data());
  set_tls(options.tls);
}

transfer::~transfer() { // NOLINT(bugprone-exception-escape): only for want of memory.
  curl_multi_remove_handle(session_.get(), handle());
  if (sessions_ && result_ == CURLE_OK)
    sessions_->give_back(std::move(session_));
}

void transfer::append(string_list& list, const std::string& line) {
  list.reset(curl_slist_append(list.release(), line.c_str()));
}

void transfer::set_limit(const wait_limit& limit) {
  limit_ = limit;
  if (bridge_)
    bridge_->set_limit(limit);
}

void transfer::set_tls(const tls_options& tls) {
  const auto set_pem = [this](CURLoption option, std::string text) {
    curl_blob blob{text.data(), text.size(), CURL_BLOB_COPY};
    set(option, &blob);
  };
  set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  set(CURLOPT_SSL_VERIFYPEER, tls.skips_verification ? 0L : 1L);
  set(CURLOPT_SSL_VERIFYHOST, tls.skips_verification ? 0L : 2L);
  // OpenSSL's variables, which libcurl does not read.
  if (const auto* file = std::getenv("SSL_CERT_FILE"))
    set(CURLOPT_CAINFO, file);
  if (const auto* folder = std::getenv("SSL_CERT_DIR"))
    set(CURLOPT_CAPATH, folder);
  if (!tls.authorities.empty()) {
    set_pem(CURLOPT_CAINFO_BLOB, tls.authorities);
    set(CURLOPT_CAPATH, nullptr);
  }
  if (!tls.certificate.empty()) {
    set_pem(CURLOPT_SSLCERT_BLOB, tls.certificate);
    set_pem(CURLOPT_SSLKEY_BLOB, tls.key);
    set(CURLOPT_KEYPASSWD, ""); // Or OpenSSL would ask on the terminal.
  }
}

void transfer::set_headers() {
  for (const auto& [name, value] : request_.headers)
    append(headers_, value.empty() ? name + ';' : fmt::format("{}: {}", name, value));
  // A name with no value takes away the header that libcurl would add.
  for (const auto* line : {"Accept:", "Content-Type:", "Expect:"})
    append(headers_, line);
  if (!sessions_)
    append(headers_, "Connection: close");
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_USERAGENT, fmt::format("troupe/{}", this_build().version).c_str());
}

void transfer::set_body() {
  if (request_.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request_.stream_body) {
    set(CURLOPT_POST, 1L);
    set(CURLOPT_READFUNCTION, fill_upload);
    set(CURLOPT_READDATA, this);
  } else if (request_.method != "GET" || !request_.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    set(CURLOPT_POSTFIELDS, request_.body.data());
  }
}

void transfer::send(client_request request) {
  request_ = std::move(request);
  set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  set_headers();
  set_body();
  // A POST is not safe to repeat, so it avoids kept connections, which a remote server may close.
  set(CURLOPT_FRESH_CONNECT, request_.method == "POST" && !is_local_ ? 1L : 0L);
  set(CURLOPT_PREREQFUNCTION, before_request);
  set(CURLOPT_PREREQDATA, this);
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, this);
  curl_multi_add_handle(session_.get(), handle());
  run_within_limit([this] { return has_head_; });
  read_head();
}

void transfer::connect() {
  set(CURLOPT_CONNECT_ONLY, 1L);
  set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  curl_multi_add_handle(session_.get(), handle());
  run_within_limit([] { return false; });
}

int transfer::before_request(transfer* self, char*, char*, int, int) {
  const std::string_view url = self->info<const char*>(CURLINFO_EFFECTIVE_URL);
  const auto is_tls = equal_ignoring_case(url.substr(0, 6), "https:");
  if (self->has_used_tls_ && !is_tls)
    self->abort_cause_ = {errc::unavailable, "it redirects from https to " + shown_url(url)};
  self->has_used_tls_ = is_tls;
  // libcurl would repeat any request whose kept connection closed without an answer.
  if (self->request_.method == "POST" && self->has_sent())
    self->abort_cause_ = self->explain(CURLE_GOT_NOTHING);
  if (!self->setup_bytes_)
    self->setup_bytes_ = self->info<long>(CURLINFO_REQUEST_SIZE);
  return self->abort_cause_ ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

std::size_t transfer::on_header(char* line, std::size_t, std::size_t size, transfer* self) {
  const auto status = self->info<long>(CURLINFO_RESPONSE_CODE);
  const auto is_interim = status < 200 || (self->follows_redirects_ && status / 100 == 3);
  self->has_head_ |= trim({line, size}).empty() && !is_interim;
  return size;
}

std::size_t transfer::on_body(char* bytes, std::size_t, std::size_t size, transfer* self) {
  self->has_head_ = true;
  self->body_.append(bytes, size);
  return size;
}

std::size_t transfer::fill_upload(char* into, std::size_t, std::size_t room, transfer* self) {
  try {
    while (self->upload_.empty() && self->request_.stream_body(self->upload_)) {
    }
  } catch (const std::exception& thrown) {
    self->abort_cause_ = failure_of(thrown);
    return CURL_READFUNC_ABORT;
  }
  const auto count = self->upload_.copy(into, room);
  self->upload_.erase(0, count);
  return count;
}

bool transfer::run(const std::function<bool()>& is_met, time_point until) {
  while (!result_ && !is_met()) {
    int count = 0;
    if (const auto code = curl_multi_perform(session_.get(), &count); code != CURLM_OK)
      throw error{errc::unavailable, curl_multi_strerror(code)};
    if (const auto* ended = curl_multi_info_read(session_.get(), &count))
      result_ = ended->data.result;
    if (result_ || is_met() || (bridge_ && bridge_->pump()))
      continue;
    if (steady_clock::now() >= until)
      return false;
    wait(until);
  }
  return true;
}

void transfer::wait(time_point until) {
  const auto [near, far] = bridge_ ? bridge_->descriptors() : std::array{-1, -1};
  std::array<curl_waitfd, 3> others{
      {{limit_.stop ? limit_.stop->descriptor() : -1, CURL_WAIT_POLLIN, 0},
       {near, CURL_WAIT_POLLIN, 0},
       {far, CURL_WAIT_POLLIN, 0}}};
  const auto max_wait = std::clamp<duration>(until - steady_clock::now(), 0s, 1h);
  curl_multi_poll(session_.get(), others.data(), others.size(),
                  static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(max_wait).count()),
                  nullptr);
  if (others.front().revents != 0)
    throw error{errc::unavailable, "no longer needed"};
}

void transfer::run_within_limit(const std::function<bool()>& is_met) {
  const auto code =
      run(is_met, limit_.deadline) ? result_.value_or(CURLE_OK) : CURLE_OPERATION_TIMEDOUT;
  // Data that came before a failure is delivered first.
  if (code != CURLE_OK && !is_met())
    throw error{abort_cause_.value_or(explain(code))};
}

void transfer::read_head() {
  head_.status = static_cast<int>(info<long>(CURLINFO_RESPONSE_CODE));
  if (const auto length = info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
      length >= 0 && request_.method != "HEAD")
    head_.content_length = length;
  for (curl_header* one = nullptr;
       (one = curl_easy_nextheader(handle(), CURLH_HEADER, -1, one)) != nullptr;)
    head_.headers.push_back(
        {head_text_.emplace_back(one->name), trim(head_text_.emplace_back(one->value))});
}

bool transfer::read_some(std::string& body) {
  run_within_limit([this] { return !body_.empty(); });
  const auto has_more = !body_.empty();
  body += body_;
  body_.clear();
  return has_more;
}

bool transfer::has_input(duration max_wait) {
  return run([this] { return !body_.empty(); }, steady_clock::now() + max_wait);
}

file_descriptor transfer::take_connection() {
  const auto is_kept = sessions_ && result_ == CURLE_OK;
  sessions_.reset();
  return is_kept ? duplicate_socket() : file_descriptor{};
}

file_descriptor transfer::duplicate_socket() const {
  return file_descriptor{fcntl(info<curl_socket_t>(CURLINFO_ACTIVESOCKET), F_DUPFD_CLOEXEC, 0)};
}

bool transfer::has_sent() const {
  return setup_bytes_ && info<long>(CURLINFO_REQUEST_SIZE) > *setup_bytes_;
}

failure transfer::explain(CURLcode code) const {
  const std::string detail = detail_.front() != '\0' ? detail_.data() : curl_easy_strerror(code);
  const auto cause = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
  const auto lost = has_sent() ? errc::unavailable : errc::worker_lost;
  switch (code) {
  case CURLE_COULDNT_CONNECT:
  case CURLE_SEND_ERROR:
  case CURLE_RECV_ERROR:
    return {lost, cause != 0 ? std::generic_category().message(cause) : detail};
  case CURLE_OPERATION_TIMEDOUT:
    return {lost, "timed out"};
  case CURLE_PEER_FAILED_VERIFICATION:
    return {errc::forbidden,
            fmt::format("its certificate is not trusted for {}: {}", host_, detail)};
  case CURLE_SSL_CACERT_BADFILE:
    return {errc::bad_request, "the certificate authority is not a certificate in PEM form"};
  case CURLE_SSL_CERTPROBLEM:
    return {errc::bad_request,
            "the client certificate and its key must fit, in PEM form without a passphrase: " +
                detail};
  case CURLE_SSL_CONNECT_ERROR:
    return {errc::unavailable, "the TLS handshake failed: " + detail};
  case CURLE_GOT_NOTHING:
    return {errc::unavailable, "the connection closed without an answer"};
  case CURLE_PARTIAL_FILE:
    return {errc::unavailable, "the connection closed before the body's end"};
  case CURLE_UNSUPPORTED_PROTOCOL:
    return {errc::unavailable, info<long>(CURLINFO_REDIRECT_COUNT) > 0
                                   ? "it redirects to what is not an http or https URL"
                                   : "the peer does not speak HTTP"};
  case CURLE_TOO_MANY_REDIRECTS:
    return {errc::unavailable, fmt::format("it redirects more than {} times", max_redirects)};
  default: // libcurl has a hundred codes.
    return {errc::unavailable, detail};
  }
}

} // namespace troupe::net
