#include "ledger/state.hpp"

#include <fmt/core.h>

namespace troupe::ledger {

namespace {

constexpr const char* one_key = "WHERE namespace = ?1 AND keyspace = ?2 AND name = ?3";

state_spec limits_of(const transaction& ledger, const object_key& keyspace) {
  auto limits = ledger.catalog.limits_of(keyspace);
  if (!limits)
    throw refusal{errc::forbidden, "no function has the keyspace '" + keyspace.name +
                                       "'; give one 'fn update --state'"};
  return std::move(*limits);
}

keyspace_record read_keyspace(transaction& ledger, const object_key& keyspace) {
  auto found = ledger.find<keyspace_record>("WHERE namespace = ?1 AND keyspace = ?2",
                                            {keyspace.ns, keyspace.name});
  if (!found)
    ledger.insert(found.emplace(keyspace_record{keyspace}));
  return std::move(*found);
}

void save(transaction& ledger, const keyspace_record& keyspace) {
  ledger.run("UPDATE troupe_keyspaces SET key_count = ?3, deleted_version = ?4 "
             "WHERE namespace = ?1 AND keyspace = ?2",
             {keyspace.key.ns, keyspace.key.name, keyspace.keys, keyspace.deleted_version});
}

/// As `select`, without the values.
std::vector<key_record> select_heads(transaction& ledger, const std::string& clause,
                                     arguments values) {
  std::vector<key_record> keys;
  ledger.run("SELECT namespace, keyspace, name, version, expires FROM troupe_keys " + clause,
             values, [&](const row& one) {
               keys.push_back({{std::string{one.bytes(0)}, std::string{one.bytes(1)}},
                               std::string{one.bytes(2)},
                               one.number(3)});
               assign_number(keys.back().expires, one.number(4));
             });
  return keys;
}

bool has_expired(const transaction& ledger, const key_record& key) {
  return key.expires != wall_time{} && key.expires <= ledger.now;
}

void remove(transaction& ledger, const key_record& key) {
  auto keyspace = read_keyspace(ledger, key.keyspace);
  --keyspace.keys;
  keyspace.deleted_version = std::max(keyspace.deleted_version, key.version);
  save(ledger, keyspace);
  ledger.run(std::string{"DELETE FROM troupe_keys "} + one_key,
             {key.keyspace.ns, key.keyspace.name, key.name});
}

/// The key as it is now, without its value, if that is what the write expects.
std::optional<key_record> current_key(transaction& ledger, const key_write& write) {
  auto found = select_heads(ledger, one_key, {write.keyspace.ns, write.keyspace.name, write.name});
  if (!found.empty() && has_expired(ledger, found[0])) {
    remove(ledger, found[0]);
    found.clear();
  }
  const auto version = found.empty() ? 0 : found[0].version;
  if (write.if_version.value_or(version) != version)
    throw refusal{errc::conflict, version == 0 ? "the key does not exist"
                                               : fmt::format("the key is at version {}", version)};
  return found.empty() ? std::nullopt : std::optional{std::move(found[0])};
}

/// A key that has expired does not count against the quota, so one is removed if need be.
keyspace_record make_room(transaction& ledger, const object_key& key, std::uint64_t max_keys) {
  auto keyspace = read_keyspace(ledger, key);
  if (keyspace.keys < max_keys)
    return keyspace;
  const auto expired = select_heads(
      ledger, "WHERE expires > 0 AND expires <= ?1 AND namespace = ?2 AND keyspace = ?3 LIMIT 1",
      {ledger.now, key.ns, key.name});
  if (expired.empty())
    throw refusal{
        errc::at_capacity,
        fmt::format("the keyspace is full at {} keys; delete some, or raise maxKeys", max_keys)};
  remove(ledger, expired[0]);
  return read_keyspace(ledger, key);
}

} // namespace

key_record get_key(transaction& ledger, const object_key& keyspace, const std::string& name) {
  (void)limits_of(ledger, keyspace);
  auto found = ledger.find<key_record>(one_key, {keyspace.ns, keyspace.name, name});
  if (!found || has_expired(ledger, *found))
    throw refusal{errc::not_found, "there is no such key"};
  return std::move(*found);
}

std::uint64_t put_key(transaction& ledger, key_write write) {
  const auto limits = limits_of(ledger, write.keyspace);
  if (write.value.size() > limits.max_value_bytes)
    throw refusal{errc::too_large, fmt::format("the value exceeds {} bytes; raise maxValueBytes",
                                               limits.max_value_bytes)};
  ledger.need_room(write.value.size());
  const auto lifetime = write.lifetime.value_or(limits.default_ttl);
  const auto expires = lifetime == 0s ? wall_time{} : after(ledger.now, lifetime);
  if (const auto old = current_key(ledger, write)) {
    ledger.run(std::string{"UPDATE troupe_keys SET version = ?4, expires = ?5, value = ?6 "} +
                   one_key,
               {write.keyspace.ns, write.keyspace.name, write.name, old->version + 1, expires,
                write.value});
    return old->version + 1;
  }
  auto keyspace = make_room(ledger, write.keyspace, limits.max_keys);
  ++keyspace.keys;
  save(ledger, keyspace);
  ledger.insert(key_record{write.keyspace, write.name, keyspace.deleted_version + 1, expires,
                           std::move(write.value)});
  return keyspace.deleted_version + 1;
}

void delete_key(transaction& ledger, const key_write& write) {
  (void)limits_of(ledger, write.keyspace);
  if (const auto key = current_key(ledger, write))
    remove(ledger, *key);
}

std::vector<std::string> list_keys(transaction& ledger, const object_key& keyspace,
                                   const std::string& prefix, const std::string& cursor,
                                   std::uint64_t count) {
  (void)limits_of(ledger, keyspace);
  std::vector<std::string> names;
  // Names are UTF-8, which never has the byte 0xff.
  for (auto& key :
       select_heads(ledger,
                    "WHERE namespace = ?1 AND keyspace = ?2 AND name >= ?3 AND name < ?4 "
                    "AND (expires = 0 OR expires > ?5) ORDER BY name LIMIT ?6",
                    {keyspace.ns, keyspace.name, std::max(prefix, cursor + '\0'), prefix + '\xff',
                     ledger.now, count}))
    names.push_back(std::move(key.name));
  return names;
}

bool restore_key(transaction& ledger, const key_record& key) {
  if (current_key(ledger, {key.keyspace, key.name}))
    return false;
  auto keyspace = read_keyspace(ledger, key.keyspace);
  ++keyspace.keys;
  save(ledger, keyspace);
  ledger.insert(key);
  return true;
}

void restore_keyspace(transaction& ledger, const keyspace_record& dumped) {
  auto keyspace = read_keyspace(ledger, dumped.key);
  keyspace.deleted_version = std::max(keyspace.deleted_version, dumped.deleted_version);
  save(ledger, keyspace);
}

void erase_keyspace(transaction& ledger, const object_key& keyspace) {
  for (const auto table : {key_record::table, keyspace_record::table})
    ledger.run(fmt::format("DELETE FROM {} WHERE namespace = ?1 AND keyspace = ?2", table),
               {keyspace.ns, keyspace.name});
}

std::size_t sweep_keys(transaction& ledger, std::size_t limit) {
  const auto expired =
      select_heads(ledger, "WHERE expires > 0 AND expires <= ?1 LIMIT ?2", {ledger.now, limit});
  for (const auto& key : expired)
    remove(ledger, key);
  return expired.size();
}

} // namespace troupe::ledger
