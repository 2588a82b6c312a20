#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe::dispatch {

/// A map from text to a shared pointer, whose copies share their structure: copying is O(1), and
/// a change is O(log n) and leaves the copies as they were. It is a trie over the key's hash.
template <class Pointer>
class persistent_map {
public:
  [[nodiscard]] bool empty() const { return !root_; }

  /// Null if the key is absent.
  [[nodiscard]] const Pointer& find(std::string_view key) const {
    static const Pointer absent;
    const node* at = root_.get();
    for (unsigned level = 0; at != nullptr && !at->branches.empty(); ++level)
      at = at->branches[branch_of(key, level)].get();
    if (at != nullptr)
      for (const auto& [name, value] : at->entries)
        if (name == key)
          return value;
    return absent;
  }

  /// A null value erases the key.
  void set(std::string_view key, Pointer value) { root_ = with(root_, key, std::move(value), 0); }

  /// `visit` takes a key and its value.
  template <class Visit>
  void for_each(Visit visit) const {
    walk(root_.get(), visit);
  }

private:
  struct node;
  using node_ptr = std::shared_ptr<const node>;

  /// Has either entries or branches.
  struct node {
    std::vector<std::pair<std::string, Pointer>> entries;
    std::vector<node_ptr> branches;
  };

  static constexpr unsigned bits = 4;
  static constexpr std::size_t fan_out = 1U << bits;
  static constexpr std::size_t leaf_size = 8;
  static constexpr unsigned last_level = sizeof(std::size_t) * 8 / bits;

  static std::size_t branch_of(std::string_view key, unsigned level) {
    return (std::hash<std::string_view>{}(key) >> (level * bits)) % fan_out;
  }

  static node_ptr with(const node_ptr& old, std::string_view key, Pointer value, unsigned level) {
    node copy = old ? *old : node{};
    const auto descend = [&](std::string_view name, Pointer pointer) {
      auto& branch = copy.branches[branch_of(name, level)];
      branch = with(branch, name, std::move(pointer), level + 1);
    };
    if (!copy.branches.empty()) {
      descend(key, std::move(value));
    } else {
      std::erase_if(copy.entries, [&](const auto& entry) { return entry.first == key; });
      if (value)
        copy.entries.emplace_back(key, std::move(value));
      if (copy.entries.size() > leaf_size && level < last_level) {
        copy.branches.resize(fan_out);
        for (auto& [name, pointer] : std::exchange(copy.entries, {}))
          descend(name, std::move(pointer));
      }
    }
    const auto is_null = [](const node_ptr& branch) { return !branch; };
    if (copy.entries.empty() && std::all_of(copy.branches.begin(), copy.branches.end(), is_null))
      return nullptr;
    return std::make_shared<const node>(std::move(copy));
  }

  template <class Visit>
  static void walk(const node* at, Visit& visit) {
    if (at == nullptr)
      return;
    for (const auto& entry : at->entries)
      visit(entry.first, entry.second);
    for (const auto& branch : at->branches)
      walk(branch.get(), visit);
  }

  node_ptr root_;
};

} // namespace troupe::dispatch
