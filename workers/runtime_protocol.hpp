#pragma once

// Fission's runtime protocol: how a generic runtime, in a process or a pod, is told to load code.

#include "messages/changes.hpp"
#include "net/blocking/client.hpp"
#include "net/io/files.hpp"

namespace troupe::workers {

/// What a runtime expects its code to be called, in the `userfunc` folder.
[[nodiscard]] const char* code_name(const runtime_spec& runtime);

/// Calls `place` for each file of the secrets and config maps, with a path such as
/// `secrets/NAMESPACE/NAME/KEY`.
void for_each_file(const resolved_function& function,
                   const std::function<void(const fs::path&, const std::string&)>& place);

[[nodiscard]] net::client_request load_request(const resolved_function& function,
                                               const fs::path& code_path);

/// Reads the rest of the answer to a load call. Nothing if the code is loaded.
[[nodiscard]] std::optional<std::string> read_complaint(const net::client_request& load,
                                                        net::http_stream& reply);

/// The runtime knows the code as `/userfunc/deployarchive`, and its author as `hello.py`.
[[nodiscard]] std::string in_authors_terms(std::string text, const resolved_function& function,
                                           const fs::path& code_path);

/// The runtime of ours that one of Fission's image names stands for. `role` is `env` or `builder`.
[[nodiscard]] std::optional<std::string> runtime_for_image(std::string_view image,
                                                           std::string_view role = "env");

/// Whether a reference names that image, under any registry, variant or tag.
[[nodiscard]] bool is_image_named(std::string_view image, std::string_view name);

} // namespace troupe::workers
