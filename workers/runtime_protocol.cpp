#include "workers/runtime_protocol.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "net/auth/function_token.hpp"

#include <algorithm>

namespace troupe::workers {

namespace {

constexpr std::size_t max_explanation_bytes = 2048;

constexpr const char* state_token_name = ".fission-state-token";

// Our additions to the protocol. A runtime that has done as one asks sends it back.
constexpr const char* variables_header = "X-Troupe-Variables";
constexpr const char* handler_header = "X-Troupe-Handler";

json::object metadata_of(const object_meta& meta) {
  json::object result{{"name", meta.key.name},
                      {"namespace", meta.key.ns},
                      {"uid", meta.uid},
                      {"resourceVersion", meta.resource_version},
                      {"generation", meta.generation},
                      {"creationTimestamp", meta.created}};
  for (const auto& [key, value] : meta.labels)
    object_at(result, {"labels"})[key] = value;
  for (const auto& [key, value] : meta.annotations)
    object_at(result, {"annotations"})[key] = value;
  return result;
}

void replace_all(std::string& text, const std::string& old, const std::string& with) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size()))
    text.replace(at, old.size(), with);
}

} // namespace

const char* code_name(const runtime_spec& runtime) {
  return runtime.version == 1 ? "user" : "deployarchive";
}

string_map listener_variables(const std::string& url, const fs::path& userfunc) {
  if (url.empty())
    return {};
  return {{"TROUPE_URL", url},
          {"TROUPE_TOKEN_PATH", userfunc / token_name},
          {"FISSION_STATE_URL", url},
          {"FISSION_STATE_TOKEN_PATH", userfunc / state_token_name}};
}

void for_each_file(const resolved_function& function, std::string_view key,
                   const std::function<void(const fs::path&, const std::string&)>& place) {
  const auto token = net::function_token(key, function.meta().key, function.owner_uid());
  place(fs::path{"userfunc"} / token_name, token);
  if (const auto& state = function.source->spec.state)
    place(fs::path{"userfunc"} / state_token_name,
          json::serialize(json::object{{"namespace", function.meta().key.ns},
                                       {"keyspace", state->keyspace},
                                       {"token", token}}));
  for (const auto& [folder, sets] :
       {std::pair{"secrets", &function.secrets}, {"configs", &function.config_maps}})
    for (const auto& set : *sets)
      for (const auto& [name, content] : set->spec.files)
        place(fs::path{folder} / set->meta.key.ns / set->meta.key.name / name, content);
}

net::client_request load_request(const resolved_function& function, const fs::path& code_path) {
  const auto version = function.env->spec.runtime.version;
  const auto& handler = *function.source->spec.handler;
  const auto file_name = function.file_name();
  if (version == 1 && function.variables.empty() && !handler.is_app() && file_name.empty())
    return {"POST", "/specialize", {{"Content-Type", "text/plain"}}};
  json::object body;
  if (version > 1)
    body = {{"filepath", code_path.string()},
            {"functionName", function.source->spec.entry_point},
            {"url", ""},
            {"FunctionMetadata", metadata_of(function.meta())},
            {"envVersion", version}};
  if (handler.is_app()) {
    body["handler"] = handler.name;
    body["functionName"] = function.source->spec.entry_point;
  }
  if (!file_name.empty())
    body["fileName"] = file_name;
  for (const auto& [name, value] : function.variables)
    object_at(body, {"variables"})[name] = value;
  net::client_request request{"POST",
                              version == 1 ? "/specialize" : "/v2/specialize",
                              {{"Content-Type", "application/json"}},
                              json::serialize(body)};
  if (!function.variables.empty())
    request.headers.emplace_back(variables_header, "1");
  if (handler.is_app())
    request.headers.emplace_back(handler_header, handler.name);
  return request;
}

std::optional<std::string> read_load_error(const net::client_request& load,
                                           net::http_response& reply) {
  std::string error_text;
  while (error_text.size() < 2 * max_explanation_bytes && reply.read_some(error_text)) {
  }
  const auto has_ignored = [&](std::string_view header) {
    return reply.head().status < 300 && reply.head().find(header).empty() &&
           std::ranges::any_of(load.headers, [&](const auto& one) { return one.first == header; });
  };
  if (has_ignored(handler_header))
    return "this runtime has no handler formats but Fission's; use Troupe's current image, or "
           "start the app's own server with --run";
  if (has_ignored(variables_header))
    return "this runtime cannot take a function's variables at its load; use Troupe's current "
           "image, or the executor newdeploy";
  if (reply.head().status < 300)
    return std::nullopt;
  // Fission's own runtimes answer with an empty object or a stock page, and print the cause.
  if (const auto text = trim(error_text); text.empty() || text == "{}" || text.starts_with("<!"))
    return "the runtime answered the load call with " + std::to_string(reply.head().status);
  return error_text;
}

std::string in_authors_terms(std::string text, const resolved_function& function,
                             const fs::path& code_path) {
  if (function.code) {
    replace_all(text, code_path.string() + '/', "");
    if (const auto name = function.file_name(); !name.empty())
      replace_all(text, code_path, name);
  }
  return valid_utf8(trim(text).substr(0, max_explanation_bytes));
}

} // namespace troupe::workers
