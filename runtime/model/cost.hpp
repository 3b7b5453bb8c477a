#pragma once

#include <whilst/http_model.hpp>

namespace whilst {

/// The dollars that a provider's `usage` object reports, if it does.
std::optional<double> reported_cost(const json::value& usage);

double cost_at(const token_prices& prices, const token_usage& used);

}  // namespace whilst
