#include "runtime/model/model_list.hpp"

#include "store/base/cut_characters.hpp"

#include <algorithm>

namespace whilst {
namespace {

// llama.cpp's `n_ctx_train` is what the model could take, and not what the server has room for.
std::size_t window_of_entry(const json::value& entry) {
    if (const auto served = count_of(field(field(entry, "meta"), "n_ctx")); served > 0) return served;
    for (const char* name :
         {"max_model_len", "max_input_tokens", "context_length", "context_window", "max_context_length"}) {
        if (const auto tokens = count_of(field(entry, name)); tokens > 0) return tokens;
    }
    return 0;
}

}  // namespace

std::vector<listed_model> read_model_list(std::string_view body) {
    boost::system::error_code not_json;
    const json::value payload = parse_payload(body, not_json);
    const json::value& list = payload.is_array() ? payload : field(payload, "data");
    if (!list.is_array()) throw model_failure(failure_kind::malformed, "the answer is not a list of models");
    std::vector<listed_model> models;
    for (const auto& entry : items_of(list)) {
        const auto id = string_of(field(entry, "id"));
        if (!id.empty()) models.push_back({std::string(id), window_of_entry(entry)});
    }
    return models;
}

std::size_t listed_window(std::span<const listed_model> models, std::string_view name) {
    if (models.size() == 1) return models.front().context_tokens;
    const auto found = std::ranges::find(models, name, &listed_model::name);
    return found == models.end() ? 0 : found->context_tokens;
}

}  // namespace whilst
