#pragma once

// Fission's runtime protocol: how a generic runtime, in a process or a pod, is told to load code.

#include "base/files.hpp"
#include "messages/changes.hpp"
#include "net/blocking/client.hpp"

namespace troupe::workers {

/// What a runtime expects its code to be called, in the `userfunc` folder.
[[nodiscard]] const char* code_name(const runtime_spec& runtime);

/// The function's token for the function listener, as a file in the `userfunc` folder.
inline constexpr const char* token_name = ".troupe-token";

/// The variables by which a worker finds the function listener and its tokens.
[[nodiscard]] string_map listener_variables(const std::string& url, const fs::path& userfunc);

/// Calls `place` for each file of the secrets and config maps, with a path such as
/// `secrets/NAMESPACE/NAME/KEY`, and for each token, which it signs with `key`.
void for_each_file(const resolved_function& function, std::string_view key,
                   const std::function<void(const fs::path&, const std::string&)>& place);

[[nodiscard]] net::client_request load_request(const resolved_function& function,
                                               const fs::path& code_path);

/// Reads the rest of the answer to a load call. Nothing if the code is loaded.
[[nodiscard]] std::optional<std::string> read_load_error(const net::client_request& load,
                                                         net::http_response& reply);

/// Rewrites paths in an error for the author: `/userfunc/deployarchive` becomes `hello.py`.
[[nodiscard]] std::string in_authors_terms(std::string text, const resolved_function& function,
                                           const fs::path& code_path);

} // namespace troupe::workers
