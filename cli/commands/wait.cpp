#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/builds.hpp"
#include "resources/resources.hpp"

namespace troupe::cli {

namespace {

struct awaited_object {
  kind what;
  std::string name;
  std::string noun;

  [[nodiscard]] std::string title() const { return noun + " '" + name + "'"; }
};

awaited_object object_named(const std::string& operand) {
  const auto parts = split(operand, '/');
  if (parts.size() != 2 || parts[1].empty())
    refuse("name an object as KIND/NAME, such as fn/hello, not '" + operand + "'");
  const auto what = kind_of_command(parts[0]);
  if (!what)
    refuse("there is no kind '" + std::string{parts[0]} +
           "'; use a command's name, such as fn, pkg, env or route");
  return {*what, std::string{parts[1]}, noun_of(*what)};
}

/// Waits for one object after another, within one `--timeout`.
class waiter {
public:
  explicit waiter(const arguments& args, const std::string& usual = {})
      : max_wait_{args.text("timeout").empty() ? 60s : args.length_of_time("timeout")},
        node_{args} {
    const auto text = args.text("for").empty() ? usual : args.text("for");
    if (text == "delete")
      return;
    const auto parts = split(text, '=');
    if (parts.size() < 2 || parts.size() > 3 || parts[0] != "condition" || parts[1].empty())
      refuse("--for takes condition=TYPE, condition=TYPE=STATUS or delete, not '" + text + "'");
    type_ = parts[1];
    status_ = parts.size() == 3 ? parts[2] : "True";
  }

  void await(const awaited_object& object) {
    if (!type_.empty() && !info_of(object.what).has_status())
      refuse(object.title() + " has no conditions; wait for a function that uses it");
    try {
      if (type_.empty())
        await_deletion(object);
      else
        await_condition(object);
    } catch (const error&) {
      if (steady_clock::now() < deadline_ || latest_.is_null())
        throw;
      refuse("timed out after " + format_duration(max_wait_) + " waiting for " +
             what_is_missing(object));
    }
    say(object.title() + (type_.empty() ? " is gone" : " condition met"));
    latest_ = nullptr;
  }

private:
  [[nodiscard]] net::http_response watch(const awaited_object& object) const {
    return node_.open({.target = node_.path_of(object.what) + "?watch=true&fieldSelector=" +
                                 percent_encode("metadata.name=" + object.name)},
                      deadline_);
  }

  void await_deletion(const awaited_object& object) {
    while (const auto found = node_.find(object.what, object.name)) {
      const auto uid = text_at(latest_, {"metadata", "uid"});
      if (!uid.empty() && uid != text_at(*found, {"metadata", "uid"}))
        return;
      latest_ = *found;
      auto events = watch(object);
      // A watch does not tell of a deletion that came just before it.
      if (node_.find(object.what, object.name))
        for_each_line(
            events, [](const json::value& event) { return text_at(event, {"type"}) != "DELETED"; });
    }
  }

  void await_condition(const awaited_object& object) {
    for (latest_ = node_.get(object.what, object.name); !is_settled(object);) {
      auto events = watch(object);
      for_each_line(events, [&](const json::value& event) {
        if (text_at(event, {"type"}) == "DELETED")
          refuse(object.title() + " was deleted");
        if (text_at(event, {"type"}) != "ERROR")
          latest_ = value_at(event, {"object"});
        return !is_settled(object);
      });
    }
  }

  [[nodiscard]] bool is_settled(const awaited_object& object) const {
    const auto& condition = condition_of(latest_, type_);
    // Whoever waits after an update means the new code.
    if (text_at(condition_of(latest_, "Released"), {"reason"}) == "Loading" && type_ == "Ready")
      return false;
    if (equal_ignoring_case(text_at(condition, {"status"}), status_) &&
        number_at(condition, {"observedGeneration"}) >=
            number_at(latest_, {"metadata", "generation"}))
      return true;
    if (object.what == kind::canary &&
        parse_as<canary>(object.what, json::serialize(latest_)).spec.has_ended)
      refuse(object.title() + " has ended as " + text_at(latest_, {"status", "status"}) + ": " +
             text_at(condition_of(latest_, "Ready"), {"message"}));
    if (equal_ignoring_case(status_, "True") &&
        text_at(condition, {"reason"}).ends_with("BuildFailed"))
      refuse_if_build_failed(object);
    return false;
  }

  /// Asks the package, since a condition may still describe the previous build.
  void refuse_if_build_failed(const awaited_object& object) const {
    const auto name = object.what == kind::package
                          ? object.name
                          : text_at(latest_, {"spec", "package", "packageref", "name"});
    if (name.empty())
      return;
    if (const auto stored = node_.find(kind::package, name))
      if (const auto why = build_failure_of(*stored); !why.empty())
        refuse(why + failed_build_advice);
  }

  [[nodiscard]] std::string what_is_missing(const awaited_object& object) const {
    if (type_.empty())
      return "the deletion of " + object.title();
    const auto& last = condition_of(latest_, type_);
    const auto message = text_at(last, {"message"});
    return type_ + '=' + status_ + " on " + object.title() + ": " +
           (last.is_null() ? "it has no such condition"
                           : text_at(last, {"reason"}) + (message.empty() ? "" : ": " + message));
  }

  duration max_wait_;
  time_point deadline_ = steady_clock::now() + max_wait_;
  client node_;
  std::string type_; ///< The condition's type. Empty when waiting for a deletion.
  std::string status_;
  json::value latest_;
};

flags wait_flags() {
  return {
      {"for", takes::text, "condition=TYPE, condition=TYPE=False, or delete", "condition=Ready"},
      {"timeout", takes::text, "How long to wait", "60s"}};
}

void wait_for_all(const arguments& args) {
  if (args.operands().empty())
    refuse("name what to wait for as KIND/NAME, such as fn/hello");
  std::vector<awaited_object> objects;
  for (const auto& operand : args.operands())
    objects.push_back(object_named(operand));
  waiter patient{args};
  for (const auto& object : objects)
    patient.await(object);
}

} // namespace

void await_condition(const arguments& args, kind what, const std::string& name,
                     const std::string& type) {
  waiter{args, "condition=" + type}.await({what, name, noun_of(what)});
}

command wait_command(kind what, const std::string& noun) {
  return {"wait", "Wait until a condition of the " + noun + " holds",
          flags{name_flag(noun)} + wait_flags(), [=](const arguments& args) {
            waiter{args}.await({what, args.text("name"), noun});
          }};
}

command wait_for_any_command() {
  return {.names = "wait",
          .help = "Wait until objects are ready, or gone",
          .options = wait_flags(),
          .run = wait_for_all,
          .example = "troupe wait pkg/shop fn/cart --timeout 5m",
          .operands = "KIND/NAME..."};
}

} // namespace troupe::cli
