#include "files/versions.hpp"

#include <whilst/pacer.hpp>
#include <whilst/text.hpp>

#include <boost/crc.hpp>
#include <fmt/format.h>

namespace whilst::tools::files {
namespace {

// Notes are stored, so the sum must be the same in every build, which `std::hash` does not promise.
using content_sum = boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true>;

std::string note_key(const location& place) {
    return "file:" + text::valid_utf8(place.relative);
}

/// A version goes by content, since times miss a quick change and mistake a touch for one. Only a huge file, whose
/// digest is empty, goes by its times.
template <typename Read>
awaitable<std::string> digest_from(std::uint64_t size, Read read_chunk) {
    if (size > whole_file_limit) co_return std::string();
    content_sum sum;
    pacer pace;
    for (std::size_t offset = 0; offset < size; offset += chunk_size) {
        const auto chunk = read_chunk(offset);
        sum.process_bytes(chunk.data(), chunk.size());
        if (pace.due()) co_await pace.rest();
    }
    co_return fmt::format("{} {:016x}", size, sum.checksum());
}

awaitable<std::string> version_of(const input_file& file) {
    const auto read_chunk = [&file](std::size_t offset) { return file.read(offset, chunk_size); };
    const auto summed = co_await digest_from(file.size(), read_chunk);
    co_return summed.empty() ? stamp(file.facts()) : summed;
}

void note_version(tool_context& context, const location& place, const std::string& version) {
    json::value note(version);
    const auto* known = context.recall(note_key(place));
    if (known == nullptr || *known != note) context.remember(note_key(place), std::move(note));
}

}  // namespace

awaitable<void> note_seen(tool_context& context, const input_file& file) {
    const auto version = co_await version_of(file);
    note_version(context, file.place(), version);
}

awaitable<std::string> digest(std::string_view content) {
    return digest_from(content.size(), [content](std::size_t offset) { return content.substr(offset, chunk_size); });
}

void note_written(tool_context& context, const location& place, const std::string& digest, const file_facts& facts) {
    note_version(context, place, digest.empty() ? stamp(facts) : digest);
}

awaitable<bool> has_unseen_change(const tool_context& context, const input_file& file) {
    const auto* note = context.recall(note_key(file.place()));
    if (note == nullptr) co_return false;
    const json::value known = *note;
    const auto version = co_await version_of(file);
    co_return known != json::value(version);
}

}  // namespace whilst::tools::files
