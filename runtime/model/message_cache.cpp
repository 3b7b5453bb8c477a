#include "model/message_cache.hpp"

namespace whilst {

const std::string& message_cache::bytes_of(const message_ptr& item) {
    // Sweeping each time the size doubles bounds the dead entries at a constant cost for each message.
    if (entries_.size() > sweep_at_) {
        std::erase_if(entries_, [](const auto& known) { return known.second.owner.expired(); });
        sweep_at_ = 2 * entries_.size();
    }
    auto& known = entries_[item.get()];
    if (known.owner.expired()) known = {item, encode_(*item)};
    return known.bytes;
}

}  // namespace whilst
