#pragma once

#include <whilst/model.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace whilst {

/// Encodes each message once, however many requests carry it and however many histories share the model.
class message_cache {
public:
    explicit message_cache(std::function<std::string(const message&)> encode) : encode_(std::move(encode)) {}

    /// Valid for as long as the message lives, or until it is next encoded. Any `call_ids` take the place of those of
    /// its calls, or of the call that it answers.
    const std::string& bytes_of(const message_ptr& item, std::vector<std::string> call_ids = {});
    /// For when the encoding has changed.
    void encode_afresh();
    /// From now on, the messages seen so far are encoded without `provider`'s state. Later ones keep theirs. Returns
    /// false if none had any, or if this has been done too often to be the cure.
    bool drop_state_so_far(std::string_view provider);
    std::size_t size() const { return entries_.size(); }

private:
    struct entry {
        /// Tells a message from a later one at the same address.
        std::weak_ptr<const message> owner;
        std::string bytes;  ///< Empty until it is encoded.
        std::vector<std::string> call_ids;
        bool is_state_dropped = false;
    };

    std::function<std::string(const message&)> encode_;
    std::unordered_map<const message*, entry> entries_;
    std::size_t sweep_at_ = 0;
    unsigned drops_ = 0;
};

}  // namespace whilst
