#pragma once

#include "base/files.hpp"

#include <optional>

namespace troupe::local {

/// Encrypts Secrets for the store, with AES-256-GCM.
class secrets_key {
public:
  /// From any text with enough randomness in it.
  explicit secrets_key(std::string_view text);

  /// Throws, with the way out, if the file is missing or holds too little.
  [[nodiscard]] static secrets_key read(const fs::path& file);

  /// The result is a JSON string. It opens only under the same `name`, so that nobody can move it
  /// to another object.
  [[nodiscard]] std::string seal(std::string_view name, std::string_view content) const;
  /// Nothing for another key or name, or if it was changed.
  [[nodiscard]] std::optional<std::string> open(std::string_view name,
                                                std::string_view sealed) const;

  [[nodiscard]] static bool is_sealed(std::string_view stored) { return stored.starts_with('"'); }

  /// Tells keys apart, and reveals nothing of one.
  [[nodiscard]] std::string fingerprint() const;

private:
  std::string key_;
};

} // namespace troupe::local
