// Fission's storage service, except that an archive's id is the SHA-256 of its content.

#include "api/context.hpp"
#include "api/multipart.hpp"
#include "api/pruner.hpp"
#include "api/signed_upload.hpp"
#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "net/auth/fission_signature.hpp"

#include <fcntl.h>

namespace troupe::api {

namespace {

void upload(const api_config& config, request& call, signature_check& signature) {
  const auto check_size = [&](std::uint64_t bytes) {
    if (bytes > config.max_archive_bytes)
      throw error{errc::too_large, "the archive exceeds " +
                                       std::to_string(config.max_archive_bytes) +
                                       " bytes, the limit that --max-archive-bytes sets"};
  };
  const auto announced = parse_integer<std::uint64_t>(call.header("X-File-Size"));
  check_size(announced.value_or(0));

  const scratch_path draft{config.scratch_dir / ("upload-" + random_hex(8))};
  const auto file = open_file(draft.get(), O_WRONLY | O_CREAT | O_EXCL);
  sha256 hash;
  std::uint64_t size = 0;
  const auto store = [&](std::string_view piece) {
    check_size(size += piece.size());
    hash.add(piece);
    write_all(file, piece);
  };
  const body_source body = [&](std::string& pending) {
    const auto before = pending.size();
    const auto has_more = call.stream().read_some(pending);
    signature.add(std::string_view{pending}.substr(before));
    return has_more;
  };
  if (call.media_type() == "multipart/form-data")
    read_form_field(call.header("Content-Type"), "uploadfile", body, store);
  else
    for (std::string piece; body(piece); piece.clear())
      store(piece);
  // A form goes on after its file, and the signature covers that too.
  for (std::string rest; body(rest);)
    rest.clear();
  signature.verify();
  if (announced && *announced != size)
    throw error{errc::bad_request, "X-File-Size is " + std::to_string(*announced) + ", but " +
                                       std::to_string(size) + " bytes came"};

  const auto id = hash.hex();
  // An upload grant allows only the content whose digest it names.
  if (const auto promised = call.parameter("id"); !promised.empty() && promised != id)
    throw error{errc::bad_request, "the upload fails its checksum: its SHA-256 is " + id};
  call.created = id;
  note_use(draft.get());
  commit_file(file, draft.get(), config.archives_dir / id);
  call.respond(200, json::serialize(json::object{{"id", id}}));
}

void list(const api_config& config, request& call) {
  const auto ids = stored_archives(config.archives_dir);
  call.respond(200, json::serialize(json::array(ids.begin(), ids.end())));
}

void download(const fs::path& path, request& call) {
  const auto file = open_file(path, O_RDONLY);
  note_use(path); // The client may now refer to the archive instead of uploading it.
  call.add_header("X-Fission-Storagetype", "local");
  call.begin("application/octet-stream", fs::file_size(path));
  for (std::string piece; call.method() != "HEAD" && read_piece(file, piece); piece.clear())
    call.send(piece);
}

} // namespace

void serve_archives(const context& api, request& call) {
  const auto method = call.method();
  const auto id = call.parameter("id");
  signature_check signature{api.config.fission_keys, call};
  if (method == "POST")
    return upload(api.config, call, signature);
  signature.verify();
  // Archives have no namespace, so a namespace's key may only read one whose digest it knows.
  if (!call.header(net::fission_namespace_header).empty() && (id.empty() || method == "DELETE"))
    throw error{errc::forbidden, "a namespace's key cannot list or delete archives"};
  if (method == "GET" && id.empty())
    return list(api.config, call);
  if (method != "GET" && method != "HEAD" && method != "DELETE")
    call.refuse_method();

  const auto path = api.config.archives_dir / id;
  if (!is_sha256_hex(id) || !fs::exists(path))
    throw error{method == "DELETE" ? errc::bad_request : errc::not_found,
                "there is no archive with the id '" + id + "'"};
  if (method != "DELETE")
    return download(path, call);
  fs::remove(path);
  call.respond(200, "{}");
}

} // namespace troupe::api
