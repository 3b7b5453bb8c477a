#include "store/base/encoding.hpp"
#include "tools/files/atomic_write.hpp"
#include "tools/files/definitions.hpp"
#include "tools/files/diff.hpp"
#include "tools/files/line_endings.hpp"
#include "tools/files/near_miss.hpp"
#include "tools/files/replace_text.hpp"
#include "tools/files/versions.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>
#include <re2/re2.h>

namespace whilst::tools::files {
namespace {

location target_of(const tool_context& context, const json::object& arguments) {
    return locate_for_writing(context.storage(), string_argument(arguments, "path"));
}

std::string path_to_write(const tool_context& context, const json::object& arguments) {
    return target_of(context, arguments).name();
}

/// A file as the model is shown it.
struct text_file {
    text_file(std::string bytes, const location& where)
        : encoding(text::encoding_of(bytes)), content(std::move(bytes)) {
        if (encoding != text::encoding::unmarked) content = text::decode_file(content, where.name());
    }

    /// The model is shown no mark, but may write one.
    std::string_view unmarked(std::string_view written) const {
        const std::string_view mark = text::mark_of(text::encoding::utf8);
        const bool is_ours = encoding != text::encoding::unmarked && !content.starts_with(mark);
        return written.substr(is_ours && written.starts_with(mark) ? mark.size() : 0);
    }

    text_edit unmarked(const text_edit& edit) const {
        return {unmarked(edit.old_text), unmarked(edit.new_text), edit.replace_all};
    }

    std::string replaced_by(std::string_view written) const { return with_endings_of(content, unmarked(written)); }

    text::encoding encoding;
    std::string content;
};

text_edit edit_of(const json::object& arguments) {
    return {string_argument(arguments, "old_text"), string_argument(arguments, "new_text"),
            flag_argument(arguments, "replace_all") == true};
}

bool has_mask(std::string_view text) {
    return text.find("[masked]") != std::string_view::npos;
}

/// The model was shown a mask in each secret's place, and writing back what it saw would destroy the secret.
void require_secrets_kept(const tool_context& context, const location& where, const std::string& before,
                          std::string_view after) {
    for (const auto& secret : context.secrets()) {
        if (after.find(secret) != std::string_view::npos || text::mask(before, {&secret, 1}) == before) continue;
        throw error(errc::invalid_arguments,
                    where.name() +
                        " holds a secret that you see as [masked], and this would overwrite it. "
                        "Use edit_file on the text round it.");
    }
}

void require_known(const location& where, knowledge known) {
    if (known == knowledge::outdated) {
        throw error(
            errc::file_changed,
            where.name() + " has changed since you last read or wrote it; read all of it again, or use edit_file");
    }
    if (known == knowledge::whole) return;
    throw error(errc::file_not_read,
                fmt::format("{} exists, and you have not read {} with read_file. Do that before you replace it, or use "
                            "edit_file.",
                            where.name(), known == knowledge::partial ? "all of it" : "it"));
}

void require_writable_as_text(const location& where, const text_file& file) {
    if (text::is_utf8(file.content) && file.content.find('\0') == std::string::npos) return;
    throw error(errc::file_error, where.name() +
                                      " has NULs or bytes that are not UTF-8, which write_file would lose. "
                                      "Use edit_file on the text round them, or a shell command.");
}

void require_one_encoding(const location& where, const text_file& file, const text_edit& edit, std::string_view after) {
    const auto beyond_ascii = [](std::string_view bytes) {
        std::string kept;
        std::ranges::copy_if(bytes, std::back_inserter(kept), [](unsigned char byte) { return byte > 0x7F; });
        return kept;
    };
    if (beyond_ascii(edit.old_text).empty() && beyond_ascii(edit.new_text).empty()) return;
    if (text::is_utf8(file.content) || beyond_ascii(file.content) == beyond_ascii(after)) return;
    throw error(errc::file_error, where.name() +
                                      " is not UTF-8, so only its ASCII can be edited: other letters would "
                                      "leave it in two encodings. Use a shell command, such as iconv.");
}

/// A byte that was spelled out for the model would go back as four characters.
void require_no_spelled_bytes(const location& where, const text_file& file, const text_edit& edit) {
    static const RE2 spelled(R"((\\x[89a-f][0-9a-f]))");
    std::string escape;
    if (!RE2::PartialMatch(fmt::format("{} {}", edit.old_text, edit.new_text), spelled, &escape) ||
        text::is_utf8(file.content) || file.content.find(escape) != std::string::npos) {
        return;
    }
    throw error(errc::file_error,
                fmt::format("{} is how a byte of {} that is not UTF-8 is shown, and cannot be written back. "
                            "Edit the text round it, or use a shell command.",
                            escape, where.name()));
}

awaitable<void> commit_change(tool_context& context, const location& where, std::string_view content,
                              const input_file* replaced, bool is_all_seen) {
    std::string summed;
    if (is_all_seen) summed = co_await digest(content);
    const auto facts = co_await write_atomically(context.storage(), where, content, replaced);
    context.report_write(where.relative);
    if (is_all_seen) note_written(context, where, summed, facts);
}

awaitable<tool_result> run_write_file(tool_context& context, const json::object& arguments) {
    const auto where = target_of(context, arguments);
    const auto written = string_argument(arguments, "content");
    if (!examine(where)) {
        co_await commit_change(context, where, written, nullptr, true);
        co_return tool_result{.content = fmt::format("Created {} ({} bytes)", where.name(), written.size())};
    }
    const input_file old = co_await open_for_change(where, context.clock());
    const knowledge known = co_await knowledge_of(context, old);
    require_known(where, known);
    std::string old_bytes = co_await old.read_whole_paced();
    const text_file before(std::move(old_bytes), where);
    require_writable_as_text(where, before);
    if (has_mask(written)) require_secrets_kept(context, where, before.content, written);
    const std::string bytes = text::encode_file(before.replaced_by(written), before.encoding);
    co_await commit_change(context, where, bytes, &old, true);
    co_return tool_result{
        .content =
            fmt::format("Replaced {} ({} bytes){}", where.name(), bytes.size(),
                        bytes == written ? "" : ", keeping its encoding and line endings; a command can convert them")};
}

awaitable<edited_text> apply_or_suggest(const tool_context& context, const location& where, const text_file& file,
                                        const text_edit& edit) {
    try {
        const text_edit wanted = file.unmarked(edit);
        co_return co_await replace_text_paced(file.content, wanted);
    } catch (const error& failure) {
        // The hooks that filter what is read need not know that this tool shows a file too.
        const bool may_show = context.may_read(where.relative) && !context.is_filtered();
        if (failure.code() != errc::text_not_found || !may_show) throw;
        throw error(failure.code(),
                    failure.what() + nearest_lines(text::mask(file.content, context.secrets()), edit.old_text));
    }
}

awaitable<tool_result> run_edit_file(tool_context& context, const json::object& arguments) {
    const auto where = target_of(context, arguments);
    locate_existing(context, where.absolute.native());
    const input_file old = co_await open_for_change(where, context.clock());
    const auto edit = edit_of(arguments);
    std::string old_bytes = co_await old.read_whole_paced();
    const text_file before(std::move(old_bytes), where);
    // An edit shows the model none of the file, so what was unseen before it is unseen after it.
    const knowledge known = co_await knowledge_of(context, old);
    require_no_spelled_bytes(where, before, edit);
    auto after = co_await apply_or_suggest(context, where, before, edit);
    require_one_encoding(where, before, edit, after.content);
    if (has_mask(edit.new_text)) require_secrets_kept(context, where, before.content, after.content);
    const std::string bytes = before.encoding == text::encoding::unmarked
                                  ? std::move(after.content)
                                  : text::encode_file(after.content, before.encoding);
    co_await commit_change(context, where, bytes, &old, known == knowledge::whole);
    const char* caveat = known == knowledge::outdated ? ". It also has changes that you have not read." : "";
    co_return tool_result{.content =
                              fmt::format("Edited {} ({} replaced){}", where.name(), after.replacements, caveat)};
}

std::string describe_change(const tool_context& context, std::string_view title, std::string before,
                            std::string after) {
    const auto hunks =
        line_diff(text::mask(std::move(before), context.secrets()), text::mask(std::move(after), context.secrets()));
    return fmt::format("{}\n{}", title, hunks.empty() ? "[no lines differ]\n" : hunks);
}

text_file read_for_preview(const tool_context& context, const location& where) {
    if (!context.may_read(where.relative)) throw error(errc::permission_denied, "the rules keep it from being read");
    return {input_file(where).read_whole(), where};
}

// Previews do not fail on what a file holds: the model would learn of it from a call that nobody had approved.

std::string preview_write(const tool_context& context, const json::object& arguments) {
    const auto where = target_of(context, arguments);
    const std::string content(string_argument(arguments, "content"));
    try {
        if (!examine(where)) return describe_change(context, where.name() + " (new file)", "", content);
        const text_file before = read_for_preview(context, where);
        return describe_change(context, where.name(), before.content, before.replaced_by(content));
    } catch (const error& failure) {
        return describe_change(context, fmt::format("{} (not compared: {})", where.name(), failure.what()), "",
                               content);
    }
}

std::string preview_edit(const tool_context& context, const json::object& arguments) {
    const auto where = target_of(context, arguments);
    const auto edit = edit_of(arguments);
    try {
        auto before = read_for_preview(context, where);
        auto after = replace_text(before.content, before.unmarked(edit)).content;
        return describe_change(context, where.name(), std::move(before.content), std::move(after));
    } catch (const error& failure) {
        const char* caveat = failure.code() == errc::permission_denied ? "not compared" : "would fail now";
        return describe_change(context, fmt::format("{} ({}: {})", where.name(), caveat, failure.what()),
                               fmt::format("{}\n", edit.old_text), fmt::format("{}\n", edit.new_text));
    }
}

}  // namespace

tool write_file_tool() {
    return {.spec = {"write_file", "Create a file, making its folders, or replace one that you have read whole.",
                     object_schema(R"({"path":{"type":"string"},"content":{"type":"string"}})", {"path", "content"})},
            .effect = effect::writes,
            .run = run_write_file,
            .subject = path_to_write,
            .preview = preview_write,
            .guards_others = true,
            .display = tool_display::write};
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
            .guards_others = true,
            .display = tool_display::edit};
}

}  // namespace whilst::tools::files
