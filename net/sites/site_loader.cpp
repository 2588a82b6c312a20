#include "net/sites/site_loader.hpp"

#include "base/digest.hpp"

namespace troupe::net {

namespace {

/// For this long after a failure, calls fail without another try.
constexpr duration retry_pause = 1s;

struct site_state {
  std::mutex mutex;
  std::optional<outcome<site_ptr>> result;
  time_point expires = never;
  std::vector<std::function<void()>> waiting; ///< The first of these callers starts the thread.
};

std::shared_ptr<void> make_state() {
  return std::make_shared<site_state>();
}

/// The entry point names the folder to serve. Without one, a zip of just one folder stands for it.
fs::path root_in(const fs::path& code, const std::string& entry_point) {
  if (entry_point.empty()) {
    std::vector<fs::path> shown;
    for (const auto& entry : fs::directory_iterator{code})
      if (const auto name = entry.path().filename().native(); name[0] != '.' && name != "__MACOSX")
        shown.push_back(entry.path());
    return shown.size() == 1 && fs::is_directory(shown.front()) ? shown.front() : code;
  }
  std::error_code is_missing;
  auto root = fs::canonical(code / entry_point, is_missing);
  if (is_missing || !fs::is_directory(root) || !is_within(root, fs::canonical(code)))
    throw error{errc::load_failed, "the package has no folder '" + entry_point +
                                       "'; name the one to serve with --entrypoint"};
  return root;
}

} // namespace

std::optional<outcome<site_ptr>> site_loader::find(dispatch::slot_board& board,
                                                   const function_ptr& function,
                                                   std::size_t max_waiting,
                                                   const std::function<void()>& when_read) {
  if (function->blocked)
    return failure{errc::load_failed, function->blocked->message};
  const auto state =
      std::static_pointer_cast<site_state>(board.attachment(function->revision, make_state));
  const std::scoped_lock lock{state->mutex};
  if (state->result && steady_clock::now() < state->expires)
    return state->result;
  if (state->waiting.size() >= max_waiting)
    return failure{errc::at_capacity, "too many calls wait for the site to be read"};
  const auto read_and_tell = [this, state, function] {
    auto result = attempt([&] { return read(*function); });
    std::unique_lock done{state->mutex};
    state->expires =
        std::holds_alternative<failure>(result) ? steady_clock::now() + retry_pause : never;
    state->result = std::move(result);
    const auto waiting = std::exchange(state->waiting, {});
    done.unlock();
    for (const auto& tell : waiting)
      tell();
  };
  try {
    if (state->waiting.empty())
      threads_.run(read_and_tell);
  } catch (const std::exception& thrown) {
    return failure{errc::at_capacity, thrown.what()};
  }
  state->waiting.push_back(when_read);
  return std::nullopt;
}

site_ptr site_loader::read(const resolved_function& function) const {
  const auto& spec = function.source->spec;
  const scratch_path folder{scratch_dir_ / ("code-" + random_hex(8))};
  fs::create_directory(folder.get());
  auto code = folder.get() / ".code";
  unpack_(function.code->spec.deployment.value(), code);
  if (!fs::is_directory(code)) {
    const auto name = fs::path{function.file_name()}.filename();
    fs::rename(code,
               folder.get() / (name.empty() || name.extension() == ".html" ? "index.html" : name));
    code = folder.get();
  }
  auto files = std::make_shared<const site>(root_in(code, spec.entry_point), scratch_dir_);
  if (!spec.fallback.empty() && files->find(spec.fallback) == nullptr)
    throw error{errc::load_failed,
                "the site has no file '" + spec.fallback + "'; name another with --fallback"};
  return files;
}

} // namespace troupe::net
