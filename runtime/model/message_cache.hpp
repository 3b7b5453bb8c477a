#pragma once

#include <whilst/message.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <unordered_map>

namespace whilst {

/// Encodes each message once, however many requests carry it and however many histories share the model.
class message_cache {
public:
    explicit message_cache(std::function<std::string(const message&)> encode) : encode_(std::move(encode)) {}

    /// Valid for as long as the message lives.
    const std::string& bytes_of(const message_ptr& item);
    std::size_t size() const { return entries_.size(); }

private:
    struct entry {
        /// Tells a message from a later one at the same address.
        std::weak_ptr<const message> owner;
        std::string bytes;
    };

    std::function<std::string(const message&)> encode_;
    std::unordered_map<const message*, entry> entries_;
    std::size_t sweep_at_ = 0;
};

}  // namespace whilst
