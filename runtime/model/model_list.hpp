#pragma once

#include "runtime/model/failure.hpp"

#include <whilst/http_model.hpp>

namespace whilst {

/// The models in one answer to `GET /models`, in any of the shapes that providers use.
std::vector<listed_model> read_model_list(std::string_view body);

/// The window of the model called `name`, or 0. A server that has only one model answers to any name.
std::size_t listed_window(std::span<const listed_model> models, std::string_view name);

}  // namespace whilst
