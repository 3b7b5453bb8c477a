#include "files/atomic_write.hpp"
#include "files/definitions.hpp"
#include "files/diff.hpp"
#include "files/replace_text.hpp"
#include "files/versions.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst::tools::files {
namespace {

location target_of(const tool_context& context, const json::object& arguments) {
    return locate_for_writing(context.storage(), string_argument(arguments, "path"));
}

std::string path_to_write(const tool_context& context, const json::object& arguments) {
    return target_of(context, arguments).name();
}

text_edit edit_of(const json::object& arguments) {
    const auto* all = arguments.if_contains("replace_all");
    return {string_argument(arguments, "old_text"), string_argument(arguments, "new_text"),
            all != nullptr && all->as_bool()};
}

bool has_mask(std::string_view text) {
    return text.find("[masked]") != std::string_view::npos;
}

/// The model was shown a mask in each secret's place, and writing back what it saw would destroy the secret.
void require_secrets_kept(const tool_context& context, const location& place, const std::string& before,
                          std::string_view after) {
    for (const auto& secret : context.secrets()) {
        if (after.find(secret) != std::string_view::npos || text::mask(before, {&secret, 1}) == before) continue;
        throw error(errc::invalid_arguments,
                    place.name() +
                        " holds a secret that you see as [masked], and this would overwrite it. "
                        "Use edit_file on the text round it.");
    }
}

awaitable<void> commit_change(tool_context& context, const location& place, std::string_view content,
                              const file_facts* replaced, bool is_all_seen) {
    const auto summed = co_await digest(content);
    const auto facts = co_await write_atomically(context.workspace(), place, content, replaced);
    context.report_write(place.relative);
    if (is_all_seen) note_written(context, place, summed, facts);
}

awaitable<tool_result> run_write_file(tool_context& context, const json::object& arguments) {
    const auto place = target_of(context, arguments);
    const auto content = string_argument(arguments, "content");
    std::optional<input_file> old;
    if (examine(place)) {
        old.emplace(place);
        const bool changed = co_await has_unseen_change(context, *old);
        if (changed) {
            throw error(errc::file_changed,
                        place.name() + " has changed since you last read or wrote it; read it again");
        }
        if (has_mask(content)) require_secrets_kept(context, place, old->read_whole(), content);
    }
    const file_facts* replaced = old ? &old->facts() : nullptr;
    co_await commit_change(context, place, content, replaced, true);
    co_return tool_result{
        .content = fmt::format("{} {} ({} bytes)", old ? "Replaced" : "Created", place.name(), content.size())};
}

awaitable<tool_result> run_edit_file(tool_context& context, const json::object& arguments) {
    const input_file old(target_of(context, arguments));
    const auto edit = edit_of(arguments);
    const auto before = old.read_whole();
    // An edit shows the model none of the file, so someone else's change is as unseen after it as before.
    const bool changed = co_await has_unseen_change(context, old);
    const auto after = replace_text(before, edit);
    if (has_mask(edit.new_text)) require_secrets_kept(context, old.place(), before, after.content);
    co_await commit_change(context, old.place(), after.content, &old.facts(), !changed);
    co_return tool_result{.content = fmt::format("Edited {} ({} replaced){}", old.place().name(), after.replacements,
                                                 changed ? ". It also has changes that you have not read." : "")};
}

std::string describe_change(const tool_context& context, std::string_view title, std::string before,
                            std::string after) {
    const auto hunks =
        line_diff(text::mask(std::move(before), context.secrets()), text::mask(std::move(after), context.secrets()));
    return fmt::format("{}\n{}", title, hunks.empty() ? "[no lines differ]\n" : hunks);
}

std::string read_for_preview(const tool_context& context, const location& place) {
    if (!context.may_read(place.relative)) throw error(errc::permission_denied, "the rules keep it from being read");
    return input_file(place).read_whole();
}

// Previews do not fail on what a file holds: the model would learn of it from a call that nobody had approved.

std::string preview_write(const tool_context& context, const json::object& arguments) {
    const auto place = target_of(context, arguments);
    const std::string content(string_argument(arguments, "content"));
    try {
        if (!examine(place)) return describe_change(context, place.name() + " (new file)", "", content);
        return describe_change(context, place.name(), read_for_preview(context, place), content);
    } catch (const error& failure) {
        return describe_change(context, fmt::format("{} (not compared: {})", place.name(), failure.what()), "",
                               content);
    }
}

std::string preview_edit(const tool_context& context, const json::object& arguments) {
    const auto place = target_of(context, arguments);
    const auto edit = edit_of(arguments);
    try {
        auto before = read_for_preview(context, place);
        auto after = replace_text(before, edit).content;
        return describe_change(context, place.name(), std::move(before), std::move(after));
    } catch (const error& failure) {
        const char* caveat = failure.code() == errc::permission_denied ? "not compared" : "would fail now";
        return describe_change(context, fmt::format("{} ({}: {})", place.name(), caveat, failure.what()),
                               fmt::format("{}\n", edit.old_text), fmt::format("{}\n", edit.new_text));
    }
}

}  // namespace

tool write_file_tool() {
    return {.spec = {"write_file", "Create or replace a whole file, making its folders.",
                     object_schema(R"({"path":{"type":"string"},"content":{"type":"string"}})", {"path", "content"})},
            .effect = effect::writes,
            .run = run_write_file,
            .subject = path_to_write,
            .preview = preview_write,
            .guards_others = true};
}

tool edit_file_tool() {
    return {.spec = {"edit_file", "Replace exact text in a file. It must occur once, unless replace_all.",
                     object_schema(R"({"path":{"type":"string"},"old_text":{"type":"string","minLength":1},
                                       "new_text":{"type":"string"},"replace_all":{"type":"boolean"}})",
                                   {"path", "old_text", "new_text"})},
            .effect = effect::writes,
            .run = run_edit_file,
            .subject = path_to_write,
            .preview = preview_edit,
            .reveals_content = true,
            .guards_others = true};
}

}  // namespace whilst::tools::files
