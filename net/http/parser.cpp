#include "net/http/parser.hpp"

#include "base/text.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include <algorithm>
#include <array>
#include <limits>

namespace troupe::net {

namespace beast = boost::beast;
namespace http = beast::http;

class http_parser::engine {
public:
  explicit engine(std::size_t limit) : max_head_bytes{limit} {}
  virtual ~engine() = default;

  virtual void restart(bool skip_body) = 0;
  virtual std::size_t put(std::string_view input, beast::error_code& problem) = 0;
  [[nodiscard]] virtual bool is_done() const = 0;
  [[nodiscard]] virtual bool ends_at_close() const = 0;

  parse_step refuse(std::string reason) {
    if (error_text.empty())
      error_text = std::move(reason);
    return {parse_status::malformed, 0};
  }

  std::size_t max_head_bytes;
  std::size_t searched = 0; ///< Bytes scanned for the head's end, which are not scanned again.
  std::string head_text;
  message_head head;
  std::string* body = nullptr;
  std::string trailers;
  std::string error_text;
};

namespace {

bool is_hop_by_hop(http::field name) {
  using enum http::field;
  constexpr std::array names{
      connection,          content_length,   expect, host,    keep_alive,        proxy_authenticate,
      proxy_authorization, proxy_connection, te,     trailer, transfer_encoding, upgrade};
  return std::ranges::find(names, name) != names.end();
}

template <bool IsRequest>
class beast_parser final : public http::basic_parser<IsRequest> {
public:
  explicit beast_parser(http_parser::engine& out) : out_{out} {}

private:
  using text = beast::string_view;
  using error_code = beast::error_code;

  void refuse(const char* reason, error_code& problem) {
    out_.refuse(reason);
    problem = http::error::bad_value;
  }

  void on_request_impl(http::verb, text method, text target, int version, error_code&) override {
    out_.head.method = method;
    out_.head.target = target;
    out_.head.is_http11 = version == 11;
  }

  void on_response_impl(int status, text reason, int version, error_code&) override {
    out_.head.status = status;
    out_.head.reason = reason;
    out_.head.is_http11 = version == 11;
  }

  void on_field_impl(http::field known, text name, text value, error_code& problem) override {
    if (head_ended_) {
      if (!IsRequest && !is_hop_by_hop(known))
        append_header(out_.trailers, name, value);
      return;
    }
    // Beast unfolds a continued line into a buffer of its own.
    const std::string_view whole = out_.head_text;
    if (!value.empty() && (std::less{}(value.data(), whole.data()) ||
                           std::greater{}(value.data(), whole.data() + whole.size())))
      return refuse("a header continues on the next line", problem);
    auto& added = out_.head.headers.emplace_back(header_line{name, value, is_hop_by_hop(known)});
    switch (known) {
    case http::field::host:
      ++hosts_;
      out_.head.host = value;
      break;
    case http::field::expect:
      out_.head.expect = value;
      break;
    case http::field::transfer_encoding:
      if (!equal_ignoring_case(value, "chunked") || !out_.head.is_http11)
        refuse("the only Transfer-Encoding is 'chunked', in HTTP/1.1", problem);
      break;
    case http::field::connection:
      names_headers_ = names_headers_ || !(equal_ignoring_case(value, "keep-alive") ||
                                           equal_ignoring_case(value, "close"));
      break;
    case http::field::trailer:
      added.is_hop_by_hop = IsRequest;
      break;
    default:
      added.is_hop_by_hop |=
          !IsRequest && out_.head.status >= 500 && equal_ignoring_case(added.name, cause_header);
    }
  }

  void on_header_impl(error_code& problem) override {
    head_ended_ = true;
    auto& head = out_.head;
    if (IsRequest && (hosts_ > 1 || (hosts_ == 0 && head.is_http11)))
      return refuse("a request needs exactly one Host header", problem);
    head.keep_alive = this->keep_alive();
    head.has_body = !this->is_done();
    head.is_websocket = this->upgrade() && head.is_http11 && !head.has_body &&
                        (IsRequest ? head.method == "GET" : head.status == 101) &&
                        equal_ignoring_case(head.find("Upgrade"), "websocket");
    if (const auto length = this->content_length())
      head.content_length = *length;
    if (names_headers_)
      mark_headers_named_by_connection();
  }

  void mark_headers_named_by_connection() {
    std::vector<std::string_view> named;
    for (const auto& one : out_.head.headers)
      if (equal_ignoring_case(one.name, "connection"))
        for (const auto token : split(one.value, ','))
          named.push_back(trim(token));
    const beast::iless before;
    std::sort(named.begin(), named.end(), before);
    for (auto& one : out_.head.headers)
      one.is_hop_by_hop |= std::binary_search(named.begin(), named.end(), one.name, before);
  }

  std::size_t on_body_impl(text bytes, error_code&) override {
    out_.body->append(bytes);
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, text bytes, error_code& problem) override {
    return on_body_impl(bytes, problem);
  }

  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, text, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  http_parser::engine& out_;
  unsigned hosts_ = 0;
  bool names_headers_ = false;
  bool head_ended_ = false;
};

template <bool IsRequest>
class beast_engine final : public http_parser::engine {
public:
  using engine::engine;

  // Beast's parsers read one message each.
  void restart(bool skip_body) override {
    parser_.emplace(*this);
    parser_->header_limit(std::numeric_limits<std::uint32_t>::max());
    parser_->body_limit(boost::none);
    parser_->skip(skip_body);
  }

  std::size_t put(std::string_view input, beast::error_code& problem) override {
    return parser_->put(boost::asio::const_buffer{input.data(), input.size()}, problem);
  }

  [[nodiscard]] bool is_done() const override { return parser_->is_done(); }
  [[nodiscard]] bool ends_at_close() const override { return parser_->need_eof(); }

private:
  std::optional<beast_parser<IsRequest>> parser_;
};

/// The length of the head, with its empty line. A bare LF counts, so that it is refused at once
/// instead of being waited on.
std::size_t head_length(std::string_view input, std::size_t from) {
  for (auto at = input.find('\n', from); at != std::string_view::npos;
       at = input.find('\n', at + 1)) {
    const auto rest = input.substr(at + 1);
    if (rest.starts_with("\r\n") || rest.starts_with('\n'))
      return at + (rest.front() == '\r' ? 3 : 2);
  }
  return std::string_view::npos;
}

} // namespace

std::string_view message_head::find(std::string_view name) const {
  for (const auto& one : headers)
    if (equal_ignoring_case(one.name, name))
      return one.value;
  return {};
}

bool is_hop_by_hop(std::string_view name) {
  return is_hop_by_hop(http::string_to_field(name));
}

http_parser::http_parser(direction reads, std::size_t max_head_bytes) {
  if (reads == direction::requests)
    engine_ = std::make_unique<beast_engine<true>>(max_head_bytes);
  else
    engine_ = std::make_unique<beast_engine<false>>(max_head_bytes);
  reset();
}

http_parser::http_parser(http_parser&&) noexcept = default;
http_parser& http_parser::operator=(http_parser&&) noexcept = default;
http_parser::~http_parser() = default;

void http_parser::reset(bool answers_head_request) {
  auto headers = std::move(engine_->head.headers);
  headers.clear();
  engine_->head = {};
  engine_->head.headers = std::move(headers);
  engine_->searched = 0;
  engine_->trailers.clear();
  engine_->error_text.clear();
  engine_->restart(answers_head_request);
}

void http_parser::set_head_limit(std::size_t bytes) {
  engine_->max_head_bytes = bytes;
}

parse_step http_parser::read_head(std::string_view input) {
  auto& e = *engine_;
  // Some clients end a body with an empty line that they did not count.
  std::size_t blank = 0;
  while (input.substr(blank).starts_with("\r\n"))
    blank += 2;
  input.remove_prefix(blank);

  const auto length = head_length(input.substr(0, e.max_head_bytes), e.searched);
  if (length == std::string_view::npos) {
    e.searched = input.size() - std::min<std::size_t>(input.size(), 2);
    const auto is_full = input.size() >= e.max_head_bytes;
    return {is_full ? parse_status::too_large : parse_status::incomplete, blank};
  }
  e.head_text.assign(input.substr(0, length));
  beast::error_code problem;
  const auto used = e.put(e.head_text, problem);
  if (problem == http::error::need_more || (!problem && used != length))
    return e.refuse("lines must end in CR LF");
  if (problem)
    return e.refuse(problem.message());
  return {parse_status::complete, blank + length};
}

const message_head& http_parser::head() const {
  return engine_->head;
}

parse_step http_parser::read_body(std::string_view input, std::string& body) {
  auto& e = *engine_;
  e.body = &body;
  std::size_t consumed = 0;
  while (!e.is_done() && consumed < input.size()) {
    beast::error_code problem;
    const auto used = e.put(input.substr(consumed), problem);
    consumed += used;
    if (problem && (problem != http::error::need_more || used > 0))
      return e.refuse(problem.message());
    if (problem && input.size() - consumed >= e.max_head_bytes)
      return e.refuse("a chunk's size line or the trailers are too long");
    if (problem)
      break;
  }
  return {e.is_done() ? parse_status::complete : parse_status::incomplete, consumed};
}

const std::string& http_parser::trailers() const {
  return engine_->trailers;
}

bool http_parser::ends_at_close() const {
  return engine_->ends_at_close();
}

const std::string& http_parser::error_text() const {
  return engine_->error_text;
}

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view scheme = "Bearer ";
  return equal_ignoring_case(authorization.substr(0, scheme.size()), scheme)
             ? trim(authorization.substr(scheme.size()))
             : "";
}

void append_header(std::string& out, std::string_view name, std::string_view value) {
  const auto start = out.size();
  out.resize(start + name.size() + value.size() + 4);
  auto* next = std::copy(name.begin(), name.end(), out.data() + start);
  next = std::copy(value.begin(), value.end(), std::copy_n(": ", 2, next));
  std::copy_n("\r\n", 2, next);
}

void append_chunk(std::string& out, std::string_view bytes) {
  if (bytes.empty())
    return;
  std::array<char, 16> size{};
  out.append(size.data(), std::to_chars(size.begin(), size.end(), bytes.size(), 16).ptr);
  out.append("\r\n").append(bytes).append("\r\n");
}

std::string_view reason_phrase(int status) {
  const auto known = http::int_to_status(static_cast<unsigned>(status));
  return known == http::status::unknown ? "Error" : std::string_view{http::obsolete_reason(known)};
}

} // namespace troupe::net
