#include "local/store/object_rules.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace troupe::local {

namespace {

std::string subject(kind what, const object_key& key) {
  return std::string{info_of(what).plural} + " \"" + key.name + "\"";
}

void check_preconditions(const write_object& write, const json::object& given,
                         const json::object& stored) {
  for (const auto* field : {"uid", "resourceVersion"}) {
    const auto expected = text_at(given, {"metadata", field});
    if (!expected.empty() && expected != text_at(stored, {"metadata", field}))
      throw error{errc::conflict, subject(write.what, write.key) + " has been modified since its " +
                                      field + " was " + expected +
                                      "; get it again, and apply your change to that"};
  }
}

void copy_member(const json::object& from, json::object& to, std::string_view key) {
  if (const auto* value = from.if_contains(key))
    to[key] = *value;
  else
    to.erase(key);
}

json::object created(const write_object& write, json::object object) {
  auto& meta = object_at(object, {"metadata"});
  meta["uid"] = random_uuid();
  meta["creationTimestamp"] = timestamp_now();
  meta.erase("resourceVersion");
  meta.erase("generation");
  if (info_of(write.what).has_status()) {
    meta["generation"] = 1;
    object.erase("status");
  }
  return object;
}

json::object replaced(const write_object& write, json::object object, const json::object& stored) {
  const auto& old_meta = stored.at("metadata").as_object();
  for (const auto* field : {"uid", "creationTimestamp", "resourceVersion", "generation"})
    copy_member(old_meta, object_at(object, {"metadata"}), field);
  if (info_of(write.what).has_status()) {
    copy_member(stored, object, "status");
    if (value_at(object, {"spec"}) != value_at(stored, {"spec"}))
      object_at(object, {"metadata"})["generation"] = number_at(old_meta, {"generation"}) + 1;
  }
  return object;
}

} // namespace

json::object parse_object(std::string_view text) {
  return std::move(parse_json(text).as_object());
}

json::object apply_write(const write_object& write, const std::optional<json::object>& stored) {
  auto given = parse_object(write.json);
  if (write.does == write_object::action::create) {
    if (stored)
      throw error{errc::already_exists, subject(write.what, write.key) + " already exists"};
    return created(write, std::move(given));
  }
  if (!stored)
    throw error{errc::not_found, missing(write.what, write.key).message};
  check_preconditions(write, given, *stored);
  if (write.does == write_object::action::replace)
    return replaced(write, std::move(given), *stored);
  auto result = *stored;
  if (write.does == write_object::action::replace_status)
    copy_member(given, result, "status");
  return result;
}

failure missing(kind what, const object_key& key) {
  return {errc::not_found, subject(what, key) + " not found in namespace " + key.ns};
}

} // namespace troupe::local
