#include "bench/prefix_cache.hpp"

#include "store/base/json_fields.hpp"

#include <boost/container_hash/hash.hpp>
#include <boost/json/serialize.hpp>

#include <vector>

namespace whilst::bench {
namespace {

/// A request up to the end of one of its blocks.
struct prefix {
    std::size_t hash = 0;
    std::size_t bytes = 0;
    std::chrono::milliseconds lifetime{};  ///< Zero if the block has no marker.
};

std::vector<prefix> prefixes_of(const json::value& request) {
    std::vector<prefix> all;
    prefix so_far;
    const auto add = [&](const json::value& blocks) {
        for (const json::value& block : items_of(blocks)) {
            json::object content = block.as_object();
            content.erase("cache_control");
            const std::string bytes = json::serialize(content);
            boost::hash_combine(so_far.hash, std::hash<std::string>()(bytes));
            so_far.bytes += bytes.size();
            const json::value& marker = field(block, "cache_control");
            so_far.lifetime = std::chrono::minutes(marker.is_null() ? 0 : field(marker, "ttl") == "1h" ? 60 : 5);
            all.push_back(so_far);
        }
    };
    add(field(request, "tools"));
    add(field(request, "system"));
    for (const json::value& turn : items_of(field(request, "messages"))) add(field(turn, "content"));
    return all;
}

}  // namespace

prefix_cache::use prefix_cache::serve(const json::value& request, std::chrono::milliseconds now) {
    constexpr std::size_t blocks_looked_back = 20;
    std::erase_if(entries_, [&](const auto& one) { return one.second.used_at + one.second.lifetime < now; });
    const auto prefixes = prefixes_of(request);
    use found{.sent = prefixes.back().bytes};
    for (std::size_t marked = 0; marked < prefixes.size(); ++marked) {
        if (prefixes[marked].lifetime.count() == 0) continue;
        for (std::size_t i = marked - std::min(marked, blocks_looked_back); i <= marked; ++i) {
            const auto known = entries_.find(prefixes[i].hash);
            if (known == entries_.end()) continue;
            known->second.used_at = now;
            found.served = std::max(found.served, prefixes[i].bytes);
        }
    }
    for (const prefix& one : prefixes) {
        if (one.lifetime.count() > 0) entries_[one.hash] = {std::max(one.lifetime, entries_[one.hash].lifetime), now};
    }
    return found;
}

}  // namespace whilst::bench
