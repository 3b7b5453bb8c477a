#pragma once

#include "keeper/keeper.hpp"

#include <whilst/store/descriptor.hpp>

namespace whilst::keeper {

/// The life of a keeper process: it runs the commands that `employer` sends, one at a time. Returns its exit status.
int take_orders(store::descriptor employer, const inheritance& inherited) noexcept;

}  // namespace whilst::keeper
