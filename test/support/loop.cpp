#include "test/support/loop.hpp"

#include <boost/asio/executor_work_guard.hpp>

#include <chrono>
#include <stdexcept>

namespace whilst::test {

void loop::settle() {
    context.restart();
    context.poll();
}

void loop::until(const std::function<bool()>& holds) {
    // It only guards against a hang, so whoever expects one may want it shorter.
    const char* patience = std::getenv("WHILST_TEST_PATIENCE");
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::seconds(patience != nullptr ? std::stoi(patience) : 60);
    context.restart();
    const auto busy = asio::make_work_guard(context);
    while (!holds()) {
        if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the awaited condition never held");
        context.run_one_for(std::chrono::milliseconds(5));
    }
}

error error_from(const std::function<void()>& attempt) {
    try {
        attempt();
    } catch (const error& failure) {
        return failure;
    }
    return {"", "nothing was thrown"};
}

}  // namespace whilst::test
