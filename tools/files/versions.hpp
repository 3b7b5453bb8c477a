#pragma once

#include "tools/files/input_file.hpp"

#include <whilst/tool.hpp>

/// Which version of each file a conversation has seen, so that it overwrites nothing that it has not.
namespace whilst::tools::files {

/// Offsets in a file's text.
struct text_span {
    static constexpr std::uint64_t end_of_file = 1ULL << 53U;
    std::uint64_t from = 0;
    std::uint64_t to = 0;
};

awaitable<std::string> version_of(const input_file& file);

/// Notes that the model has been shown a part of this version. The parts add up.
void note_seen(tool_context& context, const location& where, const std::string& version, text_span part);

/// What `note_written` needs to know of `content`. It is worked out beforehand, so that no cancellation can come
/// between a write and its note.
awaitable<std::string> digest(std::string_view content);

/// Notes that the conversation knows all of what it has written, which gave a file with these `facts`.
void note_written(tool_context& context, const location& where, const std::string& digest, const file_facts& facts);

enum class knowledge { none, partial, outdated, whole };

awaitable<knowledge> knowledge_of(const tool_context& context, const input_file& file);

}  // namespace whilst::tools::files
