#include "actors/builder/build_plan.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"

namespace troupe::actors {

namespace {

using phase = build_phase;
using namespace build_step;

/// The build itself may be what ends the node, so it does not start again for ever.
constexpr unsigned max_cut_offs = 3;

/// What `build_record::attempt` holds, as `SUBJECT` or `SUBJECT+CUT_OFFS`.
struct build_attempt {
  std::string subject;   ///< The content and the builder.
  unsigned cut_offs = 0; ///< How many of its runs a restart has ended.

  [[nodiscard]] static build_attempt from_text(std::string_view text) {
    const auto parts = split(text, '+');
    return {std::string{parts.front()},
            parts.size() > 1 ? parse_integer<std::uint8_t>(parts.back()).value_or(0) : 0U};
  }
  [[nodiscard]] std::string text() const {
    return cut_offs == 0 ? subject : subject + '+' + std::to_string(cut_offs);
  }
};

class planner {
public:
  planner(const package& code, const environment* env)
      : code_{code}, build_{*code.spec.build}, stored_{build_.status}, env_{env},
        record_{describe_deployment()} {}

  [[nodiscard]] any follow(const build_run& run) const {
    if (run.package_uid != code_.meta.uid || run.content != build_.content)
      return leave_place{};
    const auto was_overtaken =
        !record_.is_built && !record_.code.empty() && record_.code != run.replaces;
    if (was_overtaken || (run.is_started ? build_.is_requested : obstacle().has_value()))
      return leave_place{};
    if (!run.result) {
      const auto* message = build_attempt::from_text(run.attempt).cut_offs == 0
                                ? "the build is running"
                                : "the build is running again, after a restart cut it off";
      return unless_stored(unfinished(phase::running, message, run.attempt), "",
                           run.is_started ? any{rest{}} : start{command()});
    }

    const auto& result = *run.result;
    if (result.archive.empty())
      return fail(result.reason, run.attempt, result.log, leave_place{});
    if (record_.code != result.archive || build_.built_from != run.content)
      return write_deployment{result.archive, run.content};
    return unless_stored({phase::succeeded, "", record_}, result.log, leave_place{});
  }

  [[nodiscard]] any review(bool has_free_place, bool counts_cut_offs) const {
    // A failure is tied to its builder too, so that repairing the environment tries again.
    constexpr std::size_t builder_digits = 16;
    const auto subject =
        build_.content + '-' +
        sha256{}
            .add_parts({env_ != nullptr ? env_->spec.builder.digest : "", obstacle().value_or("")})
            .hex()
            .substr(0, builder_digits);
    const auto is_unfinished = stored_.record && stored_.record->code == record_.code &&
                               stored_.record->attempt.starts_with(build_.content);
    auto next = is_unfinished ? build_attempt::from_text(stored_.record->attempt) : build_attempt{};
    const auto was_tried = next.subject == subject && !build_.is_requested;
    if (!was_tried)
      next = {subject};
    else if (stored_.phase == phase::running && counts_cut_offs)
      ++next.cut_offs;
    const auto attempt = next.text();
    if (stored_.phase == phase::running && next.cut_offs >= max_cut_offs)
      return fail("the build was cut off by a restart " + std::to_string(max_cut_offs) +
                      " times, and may be the cause; run 'troupe pkg rebuild' to try again",
                  attempt, "", rest{});
    if (was_tried && stored_.phase == phase::failed)
      return unless_stored(unfinished(phase::failed, stored_.message, attempt), std::nullopt,
                           rest{});

    if (!build_.is_requested && !is_unfinished && record_.content == build_.content)
      return settle();
    if (const auto reason = obstacle())
      return fail(*reason, attempt, "", rest{});
    if (has_free_place)
      return take_place{attempt, record_.code};
    return unless_stored(unfinished(phase::pending, "the build waits for others to end", attempt),
                         "", await_place{});
  }

private:
  /// The record that fits the deployment as it is now.
  [[nodiscard]] build_record describe_deployment() const {
    if (!code_.spec.deployment)
      return {};
    build_record record{code_.spec.deployment->digest, !build_.built_from.empty(), {}, {}};
    if (record.is_built)
      record.content = build_.built_from;
    else if (stored_.record)
      record.content =
          stored_.record->code == record.code ? stored_.record->content : build_.content;
    else if (came_with_source())
      record.content = build_.content;
    return record;
  }

  /// Whether a deployment that has no build record was supplied together with the source.
  [[nodiscard]] bool came_with_source() const {
    const auto was_alone =
        build_.observed_generation > 0 && build_.observed_generation < code_.meta.generation;
    return stored_.phase == phase::unset || stored_.phase == phase::succeeded ||
           (stored_.phase == phase::none && !was_alone);
  }

  [[nodiscard]] any settle() const {

    const auto is_fissions_build = stored_.phase == phase::succeeded &&
                                   (!stored_.record || stored_.record->code == record_.code);
    const auto outcome = record_.is_built || is_fissions_build ? phase::succeeded : phase::none;
    return unless_stored({outcome, "", record_},
                         outcome == stored_.phase ? std::nullopt : std::optional<std::string>{""},
                         rest{});
  }

  [[nodiscard]] std::vector<std::string> command() const {
    return split_build_command(build_.command.empty() ? env_->spec.builder.command
                                                      : build_.command);
  }

  [[nodiscard]] std::optional<std::string> obstacle() const {
    const auto subject = "Environment '" + build_.environment + "'";
    if (env_ == nullptr)
      return subject + " does not exist";
    if (const auto* blocker = env_->blocker())
      return subject + ": " + blocker->text();
    if (env_->spec.builder.image.empty())
      return subject +
             " has no builder; give it one with --builder, or give the code with --deploy";
    try {
      (void)command();
      return std::nullopt;
    } catch (const error& refusal) {
      return refusal.what();
    }
  }

  [[nodiscard]] build_status unfinished(phase reached, std::string message,
                                        const std::string& attempt) const {
    build_status status{reached, std::move(message), record_};
    status.record->attempt = attempt;
    return status;
  }

  [[nodiscard]] any fail(const std::string& reason, const std::string& attempt, std::string log,
                         any then) const {
    constexpr std::size_t max_reason_bytes = 2048;
    const auto message = valid_utf8(reason.substr(0, max_reason_bytes));
    if (!log.empty() && log.back() != '\n')
      log += '\n';
    return unless_stored(unfinished(phase::failed, message, attempt),
                         log + "troupe: " + message + '\n', std::move(then));
  }

  [[nodiscard]] any unless_stored(build_status status, std::optional<std::string> log,
                                  any then) const {
    if (status == stored_ && build_.observed_generation == code_.meta.generation)
      return then;
    return write_status{std::move(status), std::move(log)};
  }

  const package& code_;
  const build_spec& build_;
  const build_status& stored_;
  const environment* env_;
  build_record record_;
};

} // namespace

build_step::any next_step(const package& code, const environment* env, const build_run* run,
                          bool has_free_place, bool counts_cut_offs) {
  if (!code.spec.build || code.blocker() != nullptr)
    return run != nullptr ? any{leave_place{}} : rest{};
  // Restore a deployment that an update dropped: other tools look for the last build in the spec.
  if (code.spec.deployment && !code.spec.has_deployment)
    return write_deployment{code.spec.deployment->digest, code.spec.build->built_from};
  const planner plan{code, env};
  return run != nullptr ? plan.follow(*run) : plan.review(has_free_place, counts_cut_offs);
}

} // namespace troupe::actors
