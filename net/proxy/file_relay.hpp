#pragma once

#include "net/proxy/incoming_call.hpp"
#include "net/sites/file_answer.hpp"

#include <memory>

namespace troupe::net {

/// Sends one answer of a static function, as fast as the caller takes it.
class file_relay {
public:
  /// `files` may be null for an answer that has none of its bytes.
  void start(incoming_call& client, const file_answer& answer, std::shared_ptr<const site> files);

  /// Returns whether the answer has ended.
  [[nodiscard]] bool advance(incoming_call& client);

private:
  std::shared_ptr<const site> files_;
  std::uint64_t offset_ = 0;
  std::uint64_t left_ = 0;
};

} // namespace troupe::net
