#include "tools/files/versions.hpp"

#include <whilst/async.hpp>
#include <whilst/text.hpp>

#include <boost/crc.hpp>
#include <boost/json/value_from.hpp>
#include <fmt/format.h>

#include <map>

namespace whilst::tools::files {
namespace {

// Notes are stored, so the sum must be the same in every build, which `std::hash` does not promise.
using content_sum = boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true>;

std::string note_key(const location& where) {
    return "file:" + text::valid_utf8(where.relative);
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

std::string parts_key(const location& where) {
    return "parts:" + text::valid_utf8(where.relative);
}

bool knows_whole(const tool_context& context, const location& where, const std::string& version) {
    const auto* known = context.recall(note_key(where));
    return known != nullptr && *known == json::value(version);
}

void note_version(tool_context& context, const location& where, const std::string& version) {
    if (!knows_whole(context, where, version)) context.remember(note_key(where), json::value(version));
}

using span_ends = std::map<std::uint64_t, std::uint64_t>;

span_ends parts_seen(const tool_context& context, const location& where, const std::string& version) {
    const auto* note = context.recall(parts_key(where));
    if (note == nullptr || note->at("version") != json::value(version)) return {};
    span_ends spans;
    for (const auto& span : note->at("spans").as_array())
        spans[span.at(0).to_number<std::uint64_t>()] = span.at(1).to_number<std::uint64_t>();
    return spans;
}

span_ends joined(span_ends spans, text_span added) {
    constexpr std::size_t most_spans = 32;
    spans[added.from] = std::max(spans[added.from], added.to);
    span_ends result;
    for (const auto& [from, to] : spans) {
        if (!result.empty() && from <= result.rbegin()->second) {
            result.rbegin()->second = std::max(result.rbegin()->second, to);
        } else if (result.size() < most_spans) {
            result[from] = to;
        }
    }
    return result;
}

}  // namespace

awaitable<std::string> version_of(const input_file& file) {
    const auto read_chunk = [&file](std::size_t offset) { return file.read(offset, chunk_size); };
    const auto summed = co_await digest_from(file.size(), read_chunk);
    co_return summed.empty() ? stamp(file.facts()) : summed;
}

void note_seen(tool_context& context, const location& where, const std::string& version, text_span part) {
    if (part.from >= part.to || knows_whole(context, where, version)) return;
    const span_ends spans = joined(parts_seen(context, where, version), part);
    if (spans == span_ends{{0, text_span::end_of_file}}) return note_version(context, where, version);
    context.remember(parts_key(where), json::object{{"version", version}, {"spans", json::value_from(spans)}});
}

awaitable<std::string> digest(std::string_view content) {
    return digest_from(content.size(), [content](std::size_t offset) { return content.substr(offset, chunk_size); });
}

void note_written(tool_context& context, const location& where, const std::string& digest, const file_facts& facts) {
    note_version(context, where, digest.empty() ? stamp(facts) : digest);
}

awaitable<knowledge> knowledge_of(const tool_context& context, const input_file& file) {
    const location& where = file.where();
    const bool knew_whole = context.recall(note_key(where)) != nullptr;
    if (!knew_whole && context.recall(parts_key(where)) == nullptr) co_return knowledge::none;
    const auto version = co_await version_of(file);
    if (knows_whole(context, where, version)) co_return knowledge::whole;
    co_return knew_whole ? knowledge::outdated : knowledge::partial;
}

}  // namespace whilst::tools::files
