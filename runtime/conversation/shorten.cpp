#include "runtime/conversation/shorten.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <algorithm>

namespace whilst {
namespace {

// Room for a little of each end and the name of the file. Ids and paths are shorter, and so are never cut.
constexpr std::size_t shortest_cut = 200;

void cut_strings(json::value& value, std::size_t limit, const std::string& file) {
    if (auto* string = value.if_string(); string != nullptr && string->size() > limit) {
        value = text::keep_ends(*string, limit, file);
    } else if (auto* array = value.if_array()) {
        for (auto& item : *array) cut_strings(item, limit, file);
    } else if (auto* object = value.if_object()) {
        for (auto& member : *object) cut_strings(member.value(), limit, file);
    }
}

bool shorten_text(std::string& content, std::size_t allowance, const text_saver& save) {
    if (wire_size(content) <= allowance || content.size() <= shortest_cut) return false;
    boost::system::error_code not_json;
    const json::value parsed = json::parse(content, not_json);
    const auto cut = [&](std::size_t limit, const std::string& file) {
        if (!parsed.is_object()) return text::keep_ends(content, limit, file);
        json::value shorter = parsed;
        cut_strings(shorter, limit, file);
        return json::serialize(shorter);
    };
    if (cut(shortest_cut, {}).size() >= content.size()) return false;

    const std::string file = save(content);
    std::size_t limit = std::max(allowance, shortest_cut);
    while (limit > shortest_cut && wire_size(cut(limit, file)) > allowance)
        limit = std::max(limit * 4 / 5, shortest_cut);
    content = cut(limit, file);
    return true;
}

}  // namespace

bool shorten(std::vector<history_entry>& entries, std::size_t budget, const text_saver& save) {
    std::vector<std::string*> texts;
    std::size_t total = 0;
    for (auto& entry : entries) {
        total += wire_size(entry.message);
        texts.push_back(&entry.message.text);
        for (auto& call : entry.message.calls) texts.push_back(&call.arguments);
    }
    if (total <= budget) return false;

    // Reasoning cannot be cut, only dropped. Providers may want it back, so it goes only if it crowds the rest out.
    bool changed = false;
    for (auto& entry : entries) {
        const std::size_t size =
            entry.message.state.provider.empty() ? 0 : json::serialize(entry.message.state.data).size();
        if (size <= budget / 2) continue;
        entry.message.state = {};
        total -= size;
        changed = true;
    }

    std::vector<std::size_t> sizes;
    std::size_t framing = total;
    for (const auto* content : texts) framing -= sizes.emplace_back(wire_size(*content));
    const auto shares = text::share_budget(sizes, budget - std::min(budget, framing));
    for (std::size_t i = 0; i < texts.size(); ++i) changed = shorten_text(*texts[i], shares[i], save) || changed;
    return changed;
}

}  // namespace whilst
