#include "api/patch.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <utility>

namespace troupe::api {

namespace {

constexpr std::size_t max_operations = 10'000;

/// Each copy can double the object, so a short patch could fill any memory.
constexpr std::size_t max_copied_bytes = 3U << 20U;

[[noreturn]] void refuse(const std::string& reason) {
  throw error{errc::bad_request, reason};
}

std::size_t depth_of(const json::value& value) {
  std::size_t below = 0;
  for (const auto& item : items_at(value, {}))
    below = std::max(below, depth_of(item));
  for (const auto& member : members_at(value, {}))
    below = std::max(below, depth_of(member.value()));
  return below + 1;
}

json::value& find(json::value& root, const std::string& pointer) {
  json::error_code problem;
  auto* found = root.find_pointer(pointer, problem);
  if (found == nullptr)
    refuse("there is nothing at '" + pointer + "'");
  return *found;
}

/// The container that a pointer leads into, and the last step, unescaped.
std::pair<json::value*, std::string> split_pointer(json::value& root, const std::string& pointer) {
  const auto slash = pointer.rfind('/');
  if (slash == std::string::npos)
    refuse("the path '" + pointer + "' must start with a slash");
  std::string key;
  for (auto at = slash + 1; at < pointer.size(); ++at) {
    if (pointer[at] == '~')
      key += pointer[++at] == '1' ? '/' : '~';
    else
      key += pointer[at];
  }
  return {&find(root, pointer.substr(0, slash)), key};
}

void add(json::value& root, const std::string& pointer, json::value value) {
  if (split(pointer, '/').size() + depth_of(value) > max_json_depth)
    refuse("the result would be nested too deeply");
  if (pointer.empty()) {
    root = std::move(value);
    return;
  }
  const auto [parent, key] = split_pointer(root, pointer);
  if (auto* members = parent->if_object()) {
    (*members)[key] = std::move(value);
    return;
  }
  auto* items = parent->if_array();
  const auto index =
      key == "-" && items != nullptr ? items->size() : parse_integer<std::size_t>(key);
  if (items == nullptr || !index || *index > items->size())
    refuse("nothing can be added at '" + pointer + "'");
  items->insert(items->begin() + *index, std::move(value));
}

json::value take(json::value& root, const std::string& pointer) {
  auto* place = &find(root, pointer);
  auto value = std::exchange(*place, nullptr);
  if (pointer.empty())
    return value;
  const auto [parent, key] = split_pointer(root, pointer);
  if (auto* items = parent->if_array())
    items->erase(place);
  else
    parent->as_object().erase(key);
  return value;
}

void apply_operation(json::value& root, const json::value& operation, std::size_t& copied) {
  const auto required = [&](const char* key) -> const json::value& {
    if (!members_at(operation, {}).contains(key))
      refuse(std::string{"'"} + key + "' is missing");
    return value_at(operation, {key});
  };
  const auto op = text_at(required("op"), {});
  const auto path = text_at(required("path"), {});
  if (op == "add") {
    add(root, path, required("value"));
  } else if (op == "remove") {
    take(root, path);
  } else if (op == "replace") {
    take(root, path);
    add(root, path, required("value"));
  } else if (op == "move") {
    add(root, path, take(root, text_at(required("from"), {})));
  } else if (op == "copy") {
    const auto& source = find(root, text_at(required("from"), {}));
    copied += json::serialize(source).size();
    if (copied > max_copied_bytes)
      refuse("the patch copies more than " + std::to_string(max_copied_bytes) + " bytes");
    add(root, path, source);
  } else if (op != "test") {
    refuse("'" + op + "' is not an operation");
  } else if (find(root, path) != required("value")) {
    refuse("the test of '" + path + "' failed");
  }
}

} // namespace

void apply_merge_patch(json::value& target, const json::value& patch) {
  if (!patch.is_object()) {
    target = patch;
    return;
  }
  auto& members = target.is_object() ? target.get_object() : target.emplace_object();
  for (const auto& change : patch.get_object()) {
    if (change.value().is_null())
      members.erase(change.key());
    else
      apply_merge_patch(members[change.key()], change.value());
  }
}

void apply_json_patch(json::value& target, const json::value& operations) {
  if (!operations.is_array() || operations.get_array().size() > max_operations)
    refuse("a JSON patch is a list of at most " + std::to_string(max_operations) + " operations");
  std::size_t copied = 0;
  std::size_t position = 0;
  for (const auto& operation : operations.get_array()) {
    ++position;
    try {
      apply_operation(target, operation, copied);
    } catch (const error& problem) {
      refuse("operation " + std::to_string(position) + " of the patch: " + problem.what());
    }
  }
}

} // namespace troupe::api
