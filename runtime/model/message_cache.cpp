#include "runtime/model/message_cache.hpp"

namespace whilst {

const std::string& message_cache::bytes_of(const message_ptr& item, std::vector<std::string> call_ids) {
    // Sweeping each time the size doubles bounds the dead entries at a constant cost for each message.
    if (entries_.size() > sweep_at_) {
        std::erase_if(entries_, [](const auto& known) { return known.second.owner.expired(); });
        sweep_at_ = 2 * entries_.size();
    }
    auto& known = entries_[item.get()];
    if (known.owner.expired()) known = {item};
    if (!known.bytes.empty() && known.call_ids == call_ids) return known.bytes;

    known.call_ids = std::move(call_ids);
    if (known.call_ids.empty() && !known.is_state_dropped) return known.bytes = encode_(*item);
    message changed = *item;
    if (known.is_state_dropped) changed.state = {};
    for (std::size_t i = 0; i < known.call_ids.size(); ++i) {
        (changed.role == role::tool ? changed.call_id : changed.calls.at(i).id) = known.call_ids[i];
    }
    return known.bytes = encode_(changed);
}

void message_cache::encode_afresh() {
    for (auto& known : entries_) known.second.bytes.clear();
}

bool message_cache::drop_state_so_far(std::string_view provider) {
    constexpr unsigned most_drops = 8;
    if (drops_ == most_drops) return false;
    bool has_changed = false;
    for (auto& [address, known] : entries_) {
        const auto item = known.owner.lock();
        if (!item || item->state.provider != provider || known.is_state_dropped) continue;
        known.is_state_dropped = true;
        known.bytes.clear();
        has_changed = true;
    }
    if (has_changed) ++drops_;
    return has_changed;
}

}  // namespace whilst
