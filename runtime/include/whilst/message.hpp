#pragma once

#include <boost/json/value.hpp>

#include <memory>
#include <string>
#include <vector>

namespace whilst {

namespace json = boost::json;

enum class role { user, assistant, tool };

struct tool_call {
    std::string id{};  ///< Never empty, but some providers repeat ids between replies.
    std::string name{};
    std::string arguments{};  ///< As the model wrote them, so not always JSON.
};

/// What a provider wants back with an assistant message, such as reasoning and signatures. Only it reads `data`.
struct provider_state {
    std::string provider{};
    json::value data{};
    /// Compaction has rewritten what came before, so state that is signed together with that is no longer valid.
    bool prefix_changed = false;
};

/// A part of a message that is not text. See <whilst/pictures.hpp>.
struct picture {
    std::string media_type{};
    std::string file{};  ///< Absolute.
};

struct message {
    whilst::role role = role::user;
    std::string text{};
    std::vector<tool_call> calls{};   ///< Of an assistant message.
    provider_state state{};           ///< Of an assistant message.
    std::string call_id{};            ///< The call that a tool message answers.
    bool is_error = false;            ///< Of a tool message.
    std::vector<picture> pictures{};  ///< They follow the text.
};

/// A message never changes once it is in a history, so its address identifies it to a cache.
using message_ptr = std::shared_ptr<const message>;

}  // namespace whilst
