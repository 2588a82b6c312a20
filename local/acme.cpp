#include "local/acme.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "local/launcher/sandbox.hpp"
#include "net/proxy/addresses.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "base/failure.hpp"
#include <algorithm>

namespace troupe::local {

namespace {

constexpr duration review_interval = 1s;
constexpr auto longest_look_interval = 10min; ///< An operator's certificate may be replaced.
constexpr duration attempt_limit = 3min;
constexpr duration stop_check_interval = 100ms;

/// Let's Encrypt allows five failures an hour for a host, which doubling from here keeps to.
constexpr duration first_pause = 2min;
constexpr duration longest_pause = 1h;

/// No public authority would certify the others.
bool is_public_name(const std::string& host) {
  return host.find('.') != std::string::npos && !net::ip_address::parse(host) &&
         !host.ends_with(".localhost");
}

string_map variables_for_lego() {
  string_map variables;
  for (const auto* name :
       {"LEGO_CA_CERTIFICATES", "LEGO_EAB", "LEGO_EAB_KID", "LEGO_EAB_HMAC", "SSL_CERT_FILE",
        "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"})
    if (const auto* value = std::getenv(name))
      variables[name] = value;
  return variables;
}

} // namespace

acme_client::acme_client(acme_settings settings, const fs::path& folder,
                         std::shared_ptr<net::server_identity> identity, host_source hosts,
                         std::shared_ptr<const duty> own, const reaper& last_resort)
    // By authority, so that a staging certificate is not kept after a change to the real one.
    : settings_{std::move(settings)}, folder_{folder / server_url{settings_.server}.authority()},
      program_{system_program("lego", "lego")}, identity_{std::move(identity)},
      hosts_{std::move(hosts)}, duty_{std::move(own)}, last_resort_{last_resort} {
  fs::create_directories(challenges_root());
  fs::permissions(folder, fs::perms::owner_all);
  std::error_code has_none;
  for (const auto& entry : fs::directory_iterator{folder_ / "certificates", has_none})
    if (entry.path().extension() == ".key")
      load(entry.path().stem());
}

void acme_client::load(const std::string& host) const {
  try {
    if (fs::exists(files_of(host).key))
      identity_->add(files_of(host));
  } catch (const std::exception& thrown) {
    spdlog::warn("{}; a new certificate will take its place", thrown.what());
  }
}

void acme_client::start() {
  thread_ = std::jthread{[this] {
    while (!stop_.is_raised(review_interval))
      review();
  }};
}

std::vector<std::string> acme_client::problems() const {
  const std::scoped_lock lock{mutex_};
  std::vector<std::string> all;
  all.reserve(setbacks_.size());
  for (const auto& [host, last] : setbacks_)
    all.push_back(last.cause);
  return all;
}

void acme_client::review() {
  auto wanted = hosts_();
  const auto now = wall_now();
  std::erase_if(next_looks_, [&](const auto& one) { return one.second <= now; });
  std::erase_if(wanted, [&](const std::string& host) {
    const auto [next, is_new] = next_looks_.try_emplace(host);
    if (is_new)
      next->second = std::min(due_time(host), now + longest_look_interval);
    return next->second > now;
  });
  {
    const std::scoped_lock lock{mutex_};
    std::erase_if(setbacks_, [&](const auto& one) { return !wanted.contains(one.first); });
  }
  for (const auto& host : wanted) {
    if (setbacks_.contains(host) && steady_clock::now() < setbacks_.at(host).retry_at)
      continue;
    if (stop_.is_raised() || duty_->current() != duty::phase::active || !duty_->claim("acme"))
      return;
    try {
      load(host); // Our predecessor may have got it since we started.
      if (due_time(host) <= wall_now())
        obtain(host);
    } catch (const std::exception& thrown) {
      const std::scoped_lock lock{mutex_};
      auto& last = setbacks_[host];
      last.pause = std::clamp(2 * last.pause, first_pause, longest_pause);
      last.retry_at = steady_clock::now() + last.pause;
      last.cause = fmt::format("cannot get a certificate for {}, whose port 80 must lead to "
                               "--http-listen; 'troupe restart' tries again at once: {}",
                               host, valid_utf8(thrown.what()));
      spdlog::warn("{}", last.cause);
    }
    duty_->release("acme");
  }
}

wall_time acme_client::due_time(const std::string& host) const {
  const auto known = identity_->coverage_of(host);
  // One that the operator has given is the operator's to renew.
  if (!is_public_name(host) || (known && known->chain != files_of(host).chain))
    return wall_time::max();
  return known ? known->ends - (known->ends - known->begins) / 3 : wall_time{};
}

void acme_client::obtain(const std::string& host) const {
  // `renew` would sleep for minutes, and has its own idea of when it is time.
  const process lego{
      {{program_, "--accept-tos", "--email=" + settings_.email, "--server=" + settings_.server,
        "--path=" + folder_.string(), "--domains=" + host, "--key-type=ec256", "--http",
        "--http.webroot=" + challenges_root().string(), "run"},
       variables_for_lego()}};
  last_resort_.watch(lego.id());
  std::string last_line;
  const auto deadline = steady_clock::now() + attempt_limit;
  const auto ending = lego.follow(
      [&](std::string_view line) {
        last_line = trim(line).empty() ? last_line : std::string{trim(line)};
      },
      [&] {
        if (stop_.is_raised() || steady_clock::now() >= deadline)
          lego.kill_group();
        return stop_check_interval;
      });
  last_resort_.forget(lego.id());
  if (ending != clean_exit)
    throw error{errc::unavailable, fmt::format("lego {}: {}", ending, last_line)};
  identity_->add(files_of(host));
  // Otherwise a wrong clock would have us ask again each second.
  if (due_time(host) <= wall_now())
    throw error{errc::unavailable,
                "the new certificate is due already; check this machine's clock"};
  spdlog::info("got a certificate for {}", host);
}

net::certificate_files acme_client::files_of(const std::string& host) const {
  return {folder_ / "certificates" / (host + ".crt"), folder_ / "certificates" / (host + ".key")};
}

} // namespace troupe::local
