#include "api/multipart.hpp"

#include "base/failure.hpp"

#include <re2/re2.h>

namespace troupe::api {

namespace {

constexpr std::size_t max_part_head_bytes = 16'384;

class form_reader {
public:
  explicit form_reader(const body_source& source) : source_{source} {}

  /// Passes on everything before the next `delimiter`, and skips that too.
  void copy_until(std::string_view delimiter, const std::function<void(std::string_view)>& sink) {
    for (;;) {
      const auto found = pending_.find(delimiter);
      // The delimiter may begin in this piece and end in the next.
      const auto safe =
          std::min(found, pending_.size() - std::min(pending_.size(), delimiter.size()));
      const auto length = found != std::string::npos ? found : safe;
      sink(std::string_view{pending_}.substr(0, length));
      pending_.erase(0, found != std::string::npos ? length + delimiter.size() : length);
      if (found != std::string::npos)
        return;
      refill();
    }
  }

  [[nodiscard]] bool at_last_boundary() {
    while (pending_.size() < 2)
      refill();
    return pending_.starts_with("--");
  }

private:
  void refill() {
    if (!source_(pending_))
      throw error{errc::bad_request, "the form ends before its last boundary"};
  }

  const body_source& source_;
  std::string pending_ = "\r\n"; ///< So that the first boundary looks like the others.
};

} // namespace

void read_form_field(std::string_view content_type, std::string_view name,
                     const body_source& source, const std::function<void(std::string_view)>& sink) {
  std::string boundary;
  if (!RE2::PartialMatch(content_type, R"re((?i);\s*boundary="?([^";]{1,70}))re", &boundary))
    throw error{errc::bad_request, "the form's Content-Type names no boundary"};
  const auto delimiter = "\r\n--" + boundary;
  const RE2 names_field{R"((?i:content-disposition):.*;\s*name="?)" + RE2::QuoteMeta(name) +
                            R"("?\s*(;|\r|$))",
                        RE2::Latin1};
  const auto discard = [](std::string_view) {};

  form_reader form{source};
  for (form.copy_until(delimiter, discard); !form.at_last_boundary();
       form.copy_until(delimiter, discard)) {
    std::string head;
    form.copy_until("\r\n\r\n", [&](std::string_view piece) {
      if (head.append(piece).size() > max_part_head_bytes)
        throw error{errc::bad_request, "a part of the form has too many headers"};
    });
    if (RE2::PartialMatch(head, names_field))
      return form.copy_until(delimiter, sink);
  }
  throw error{errc::bad_request, "the form has no field '" + std::string{name} + "'"};
}

} // namespace troupe::api
