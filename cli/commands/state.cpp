#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

#include <fmt/core.h>

#include <iostream>

namespace troupe::cli {

namespace {

/// The keyspace of the function that `--name` names.
class keyspace {
public:
  explicit keyspace(const arguments& args) : args_{args}, node_{args} {
    const auto function = node_.get(kind::function, args.text("name"));
    if (!value_at(function, {"spec", "state"}).is_object())
      refuse("the function '" + name_of(function) + "' has no state; give it 'fn update --state'");
    const auto chosen = text_at(function, {"spec", "state", "keyspace"});
    query_ = fmt::format("?scope-namespace={}&scope-keyspace={}", percent_encode(node_.ns()),
                         percent_encode(chosen.empty() ? name_of(function) : chosen));
  }

  void get() const {
    auto response = node_.open(request_for_key("GET"));
    print_version(response);
    for (std::string piece; response.read_some(piece); piece.clear())
      std::cout << piece;
  }

  void set() const {
    auto request = request_for_key("PUT");
    request.body = args_.text("value");
    if (args_.has("ttl"))
      request.headers.emplace_back("X-Fission-State-TTL",
                                   format_duration(args_.length_of_time("ttl")));
    print_version(node_.open(std::move(request)));
  }

  void remove() const { (void)node_.open(request_for_key("DELETE")); }

  void list() const {
    std::string cursor;
    do {
      const auto page = node_.fetch(
          {.target = fmt::format("/v1/state{}&limit=1000&prefix={}&cursor={}", query_,
                                 percent_encode(args_.text("prefix")), percent_encode(cursor))});
      for (const auto& key : items_at(page, {"keys"}))
        say(text_at(key, {}));
      cursor = text_at(page, {"cursor"});
    } while (!cursor.empty());
  }

private:
  [[nodiscard]] net::client_request request_for_key(const std::string& method) const {
    if (args_.text("key").empty())
      refuse("--key is empty");
    net::client_request request{method, "/v1/state/" + percent_encode(args_.text("key")) + query_};
    if (args_.has("if-version"))
      request.headers.emplace_back("If-Match", std::to_string(args_.number("if-version")));
    return request;
  }

  static void print_version(const net::http_response& response) {
    std::cerr << "version: " << response.head().find("X-Fission-State-Version") << '\n';
  }

  const arguments& args_;
  client node_;
  std::string query_;
};

} // namespace

command state_command() {
  const auto name = name_flag("function");
  const flag key{.names = "key", .help = "The key", .required = true};
  const flag version{"if-version", takes::number,
                     "Only if the key is at this version; 0 is absent"};
  const auto running = [](void (keyspace::*action)() const) {
    return [action](const arguments& args) { (keyspace{args}.*action)(); };
  };
  return {.names = "state",
          .help = "Read and write a function's keys in the state API",
          .children = {{"get",
                        "Print a value, and its version on the standard error",
                        {name, key},
                        running(&keyspace::get)},
                       {"set",
                        "Store a value",
                        {name,
                         key,
                         {.names = "value", .help = "The value", .required = true},
                         {"ttl", takes::text, "How long it lasts; 0 is for ever [the function's]"},
                         version},
                        running(&keyspace::set)},
                       {"delete", "Delete a key", {name, key, version}, running(&keyspace::remove)},
                       {"list",
                        "List the keys",
                        {name, {"prefix", takes::text, "Only those that begin so"}},
                        running(&keyspace::list)}},
          .example = "troupe fn state get --name cart --key alice"};
}

} // namespace troupe::cli
