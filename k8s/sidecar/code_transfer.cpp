#include "k8s/sidecar/code_transfer.hpp"

#include "base/back_off.hpp"
#include "base/url.hpp"
#include "net/auth/admin_tokens.hpp"
#include "net/blocking/download.hpp"
#include "resources/archive_url.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace troupe::k8s {

namespace {

constexpr duration answer_limit = 1min;

/// `make_request` is called for each try.
net::http_response ask_storage(const json::value& transfer, const char* action,
                               const std::function<net::client_request()>& make_request) {
  const server_url server{text_at(transfer, {"server"})};
  const net::http_client storage{server.text(), {}};
  const auto deadline =
      steady_clock::now() + std::chrono::seconds{number_at(transfer, {"patience"})};
  for (back_off pauses;; std::this_thread::sleep_for(std::min<duration>(pauses.next(), 1s))) {
    try {
      auto request = make_request();
      request.headers.emplace_back("Authorization", "Bearer " + text_at(transfer, {"grant"}));
      request.target = std::string{archive_query} + text_at(transfer, {"digest"});
      const auto answer_by = request.stream_body ? never : steady_clock::now() + answer_limit;
      return storage.send(std::move(request), answer_by);
    } catch (const error& problem) {
      if (steady_clock::now() >= deadline)
        throw error{errc::load_failed,
                    std::string{"the pod cannot "}.append(action) + ' ' + server.authority() +
                        " (" + problem.what() +
                        "); see the API nodes, --advertise-url and network policies"};
    }
  }
}

void fetch_stored(const json::value& transfer, const file_descriptor& file) {
  const auto digest = text_at(transfer, {"digest"});
  auto response =
      ask_storage(transfer, "fetch its code from", [] { return net::client_request{}; });
  if (const auto status = response.head().status; status != 200)
    throw error{errc::load_failed,
                "archive " + digest +
                    (status == 404 ? " is not in storage; upload it again"
                                   : " was refused with status " + std::to_string(status))};
  if (net::save_body(response, file, std::numeric_limits<std::uint64_t>::max(), {}) != digest)
    throw error{errc::load_failed, "archive " + digest + " fails its checksum; upload it again"};
}

} // namespace

json::object describe_transfer(const code_source& code, const archive_source& archives,
                               duration max_wait) {
  json::object transfer{{"digest", code.digest},
                        {"maxBytes", archives.limits.max_bytes},
                        {"maxFiles", archives.limits.max_files},
                        {"maxArchiveBytes", archives.limits.max_archive_bytes}};
  if (code.literal) {
    transfer["literal"] = base64_encode(*code.literal);
  } else if (!code.url.empty()) {
    transfer["url"] = code.url;
    transfer["hasChecksum"] = code.has_checksum;
  } else {
    transfer["server"] = archives.url;
    transfer["patience"] = max_wait / 1s;
    transfer["grant"] = net::archive_grant(archives.admin_token, code.digest);
  }
  return transfer;
}

workers::unpack_limits limits_in(const json::value& transfer) {
  const auto limit = [&](std::string_view key) {
    return static_cast<std::uint64_t>(number_at(transfer, {key}));
  };
  return {limit("maxBytes"), limit("maxFiles"), limit("maxArchiveBytes")};
}

void receive_code(const json::value& transfer, const fs::path& target, bool keep_archive) {
  const scratch_path draft{target.string() + ".part"};
  const auto limits = limits_in(transfer);
  if (const auto file = open_file(draft.get(), O_WRONLY | O_CREAT | O_EXCL, workers::code_mode);
      value_at(transfer, {"literal"}).is_string())
    write_all(file, base64_decode(text_at(transfer, {"literal"})).value_or(""));
  else if (value_at(transfer, {"url"}).is_string())
    workers::download({text_at(transfer, {"digest"}), std::nullopt, text_at(transfer, {"url"}),
                       value_at(transfer, {"hasChecksum"}) == true},
                      file, limits.max_archive_bytes, {});
  else
    fetch_stored(transfer, file);
  workers::unpack_or_rename(draft.get(), target, keep_archive, limits);
}

void send_archive(const json::value& transfer, const fs::path& archive) {
  constexpr std::size_t max_answer_bytes = 65'536;
  const auto file = open_file(archive, O_RDONLY);
  auto response = ask_storage(transfer, "store the result at", [&] {
    lseek(file.get(), 0, SEEK_SET);
    return net::client_request{
        .method = "POST", .target = "", .stream_body = [&](std::string& piece) {
          return read_piece(file, piece);
        }};
  });
  if (response.head().status != 200)
    throw error{errc::load_failed,
                "storage refused the result: " +
                    text_at(json_or_null(response.read_body(max_answer_bytes)), {"message"})};
}

} // namespace troupe::k8s
