#include "ledger/state.hpp"

#include "api/ledger/exchange.hpp"
#include "base/text.hpp"
#include "net/http/parser.hpp"

#include <fmt/core.h>

namespace troupe::api {

namespace {

using ledger::access;

net::answer with_version(net::answer reply, std::uint64_t version) {
  net::append_header(reply.headers, "X-Fission-State-Version", std::to_string(version));
  return reply;
}

class state_request {
public:
  explicit state_request(ledger_exchange& exchange)
      : exchange_{exchange}, call_{exchange.request.call}, function_{exchange.request.function} {
    if (function_.name.empty())
      keyspace_ = {exchange.parameter("scope-namespace"), exchange.parameter("scope-keyspace")};
    else
      keyspace_ = {exchange.header("X-Fission-State-Namespace"),
                   exchange.header("X-Fission-State-Keyspace")};
    if (keyspace_.ns.empty() || keyspace_.name.empty())
      throw error{errc::bad_request,
                  function_.name.empty()
                      ? "give the parameters scope-namespace and scope-keyspace"
                      : "send X-Fission-State-Namespace and X-Fission-State-Keyspace, as the file "
                        "$FISSION_STATE_TOKEN_PATH has them"};
  }

  void serve() {
    const auto& path = exchange_.target().segments;
    if (path.size() == 2 && call_.method == "GET")
      return list();
    if (path.size() == 3 && call_.method == "GET")
      return get(key());
    if (path.size() == 3 && call_.method == "PUT")
      return put({keyspace_, key(), std::move(call_.body), if_match(), lifetime()});
    if (path.size() == 3 && call_.method == "DELETE")
      return remove({keyspace_, key(), {}, if_match()});
    if (path.size() == 4 && path[3] == "cas" && call_.method == "POST")
      return compare_and_swap();
    throw error{errc::bad_request,
                "the state API has GET /v1/state, then GET, PUT and DELETE of "
                "/v1/state/KEY, and POST /v1/state/KEY/cas; write a key's '/' as %2F"};
  }

private:
  [[nodiscard]] std::string key() const {
    const auto& name = exchange_.target().segments[2];
    if (name.size() > ledger::max_key_bytes || valid_utf8(name) != name)
      throw error{errc::bad_request,
                  fmt::format("a key must be at most {} bytes of UTF-8", ledger::max_key_bytes)};
    return name;
  }

  [[nodiscard]] std::optional<std::uint64_t> if_match() const {
    const auto text = exchange_.header("If-Match");
    const auto version = parse_integer<std::uint64_t>(text);
    if (!version && !text.empty())
      throw error{errc::bad_request, "If-Match must be a version, without quotes"};
    return version;
  }

  [[nodiscard]] std::optional<duration> lifetime() const {
    const auto text = exchange_.header("X-Fission-State-TTL");
    const auto length = text == "0" ? 0s : parse_long_duration(text);
    if (!length && !text.empty())
      throw error{errc::bad_request, "X-Fission-State-TTL must be a duration such as 300s, or 0"};
    return length;
  }

  void submit(access mode, std::size_t bytes, ledger_exchange::work work) {
    exchange_.need_rights(keyspace_.ns, mode);
    exchange_.submit(mode, bytes,
                     [function = function_, keyspace = keyspace_.name,
                      work = std::move(work)](ledger::transaction& records) {
                       if (!function.name.empty() && !records.catalog.claims(function, keyspace))
                         throw ledger::refusal{
                             errc::forbidden,
                             fmt::format("'{}' is not the keyspace of the function "
                                         "'{}'; see 'fn update --state'",
                                         keyspace, function.name)};
                       return work(records);
                     });
  }

  void list() {
    submit(access::read, 0,
           [keyspace = keyspace_, prefix = exchange_.parameter("prefix"),
            cursor = exchange_.parameter("cursor"),
            count = exchange_.limit(100, 1000)](ledger::transaction& records) {
             auto names = ledger::list_keys(records, keyspace, prefix, cursor, count + 1);
             json::object page;
             if (names.size() > count) {
               names.pop_back();
               page["cursor"] = names.back();
             }
             page["keys"] = json::array(names.begin(), names.end());
             return json_answer(200, page);
           });
  }

  void get(const std::string& name) {
    submit(access::read, 0,
           [keyspace = keyspace_, name,
            memory = exchange_.request.memory](ledger::transaction& records) {
             auto found = ledger::get_key(records, keyspace, name);
             need_memory(*memory, found.value.size());
             return with_version(
                 {200, std::move(found.value), "Content-Type: application/octet-stream\r\n"},
                 found.version);
           });
  }

  void put(ledger::key_write write) {
    const auto bytes = write.value.size();
    submit(access::write, bytes, [write = std::move(write)](ledger::transaction& records) mutable {
      return with_version({204}, ledger::put_key(records, std::move(write)));
    });
  }

  void remove(const ledger::key_write& write) {
    if (write.if_version == 0)
      throw error{errc::bad_request, "to delete, If-Match must be above 0"};
    submit(access::write, 0, [write](ledger::transaction& records) {
      ledger::delete_key(records, write);
      return net::answer{204};
    });
  }

  void compare_and_swap() {
    const auto body = json_or_null(call_.body);
    const auto& version = value_at(body, {"expectVersion"});
    const auto& encoded = value_at(body, {"value"});
    auto value = base64_decode(text_at(encoded, {}));
    if (!body.is_object() || !(version.is_null() || version.is_int64()) ||
        number_at(version, {}) < 0 || !(encoded.is_null() || encoded.is_string()) || !value)
      throw error{errc::bad_request, R"(the body must be {"expectVersion": N, "value": "BASE64"})"};
    put({keyspace_, key(), std::move(*value), number_at(version, {})});
  }

  ledger_exchange& exchange_;
  function_call& call_;
  const object_key& function_; ///< Empty for an administrator.
  object_key keyspace_;
};

} // namespace

void serve_state(ledger_exchange& exchange) {
  state_request{exchange}.serve();
}

} // namespace troupe::api
