#pragma once

#include "base/time.hpp"

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

struct ssl_ctx_st;

namespace troupe::net {

/// In PEM.
struct certificate_files {
  std::filesystem::path chain;
  std::filesystem::path key;
};

/// A listener's certificates, each reloaded when its files change. A client gets the first that
/// covers the host which it names, or else the first of all. For any thread.
class server_identity {
public:
  struct coverage {
    std::filesystem::path chain;
    wall_time begins;
    wall_time ends;
  };

  explicit server_identity(bool offers_http2);
  server_identity(const server_identity&) = delete;
  server_identity& operator=(const server_identity&) = delete;

  /// Takes the place of one with the same files. Throws, naming them, if they cannot be used.
  void add(const certificate_files& files);

  /// Of the certificate for that host. Nothing if none covers it.
  [[nodiscard]] std::optional<coverage> coverage_of(std::string_view host);

  /// A session begins with this, and moves to a certificate's once the client has said hello.
  [[nodiscard]] ssl_ctx_st* first_context() const { return first_context_.get(); }

private:
  struct certificate {
    certificate_files files;
    std::shared_ptr<ssl_ctx_st> context = {};
    std::string digest = {}; ///< Of the files that `context` is made from.
    std::string error_text = {};
    time_point next_look = {};
  };

  void load_if_changed(certificate& one) const;
  // These need the lock held, and may read files.
  void refresh(certificate& one) const;
  [[nodiscard]] const certificate* find(std::string_view host);

  bool offers_http2_;
  std::shared_ptr<ssl_ctx_st> first_context_;
  std::mutex mutex_;
  std::vector<certificate> certificates_;
};

} // namespace troupe::net
