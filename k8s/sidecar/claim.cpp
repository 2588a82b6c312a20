#include "k8s/sidecar/claim.hpp"

#include "base/text.hpp"
#include "workers/runtime_protocol.hpp"

namespace troupe::k8s {

namespace {

constexpr std::int64_t claim_version = 1;

// The runtime may run as any user, and only its own pod has these volumes.

constexpr mode_t file_mode = 0644;

} // namespace

fs::path code_path_of(const resolved_function& function) {
  return fs::path{"/userfunc"} / workers::code_name(function.env->spec.runtime);
}

std::string write_claim(const resolved_function& function, const archive_source& archives,
                        std::string_view function_key) {
  json::object claim{{"version", claim_version},
                     {"functionUid", function.meta().uid},
                     {"revision", function.revision}};
  if (!function.code)
    return json::serialize(claim);

  // Half of the start timeout, so that waiting callers still learn the cause of a failure.
  auto code = describe_transfer(function.code->spec.deployment.value(), archives,
                                function.scaling().start_timeout / 2);
  code["path"] = code_path_of(function).relative_path().string();
  code["keepArchive"] = function.env->spec.runtime.keep_archive;
  json::object files;
  workers::for_each_file(function, function_key,
                         [&](const fs::path& path, const std::string& content) {
                           files[path.string()] = base64_encode(content);
                         });
  claim["code"] = std::move(code);
  claim["files"] = std::move(files);
  if (function.source->spec.is_server()) {
    claim["fileName"] = function.file_name();
    return json::serialize(claim);
  }
  const auto load = workers::load_request(function, code_path_of(function));
  json::object headers;
  for (const auto& [name, value] : load.headers)
    headers[name] = value;
  claim["load"] = {{"target", load.target}, {"headers", std::move(headers)}, {"body", load.body}};
  return json::serialize(claim);
}

void place_files(const json::value& claim, const fs::path& root) {
  if (number_at(claim, {"version"}) != claim_version)
    throw error{errc::load_failed,
                "the sidecar is of another release than the node; see --agent-image"};
  if (const auto& code = value_at(claim, {"code"}); !code.is_null())
    receive_code(code, root / text_at(code, {"path"}), value_at(code, {"keepArchive"}) == true);
  for (const auto& file : members_at(claim, {"files"})) {
    const auto path = root / std::string_view{file.key()};
    fs::create_directories(path.parent_path());
    create_file(path, base64_decode(text_at(file.value(), {})).value_or(""), file_mode);
  }
}

std::optional<net::client_request> load_request_in(const json::value& claim) {
  if (value_at(claim, {"load"}).is_null())
    return std::nullopt;
  net::client_request request{
      "POST", text_at(claim, {"load", "target"}), {}, text_at(claim, {"load", "body"})};
  for (const auto& header : members_at(claim, {"load", "headers"}))
    request.headers.emplace_back(header.key(), text_at(header.value(), {}));
  return request;
}

} // namespace troupe::k8s
