#include "model/wire.hpp"

#include "model/chat_wire.hpp"

namespace whilst {

std::unique_ptr<wire> make_wire(const http_model_options& /*options*/, const endpoint& where,
                                std::string_view model_name) {
    return make_chat_wire(where, model_name);
}

}  // namespace whilst
