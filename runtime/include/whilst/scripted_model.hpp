#pragma once

#include <whilst/model.hpp>

#include <deque>
#include <functional>
#include <string>
#include <vector>

namespace whilst {

/// A model that plays a script, one step a request, for demonstrations and tests. Past its end it answers "done".
class scripted_model : public model {
public:
    using step = std::function<awaitable<model_reply>(const model_request&)>;

    scripted_model& say(std::string text);
    /// A call without an id is given one.
    scripted_model& call(std::vector<tool_call> calls, std::string text = {});
    /// A step that may look at the request, wait or fail.
    scripted_model& then(step next);

    awaitable<model_reply> complete(const model_request& request) override;

    std::size_t request_count() const { return request_count_; }
    const std::vector<message_ptr>& last_request() const { return last_request_; }

private:
    std::deque<step> steps_;
    std::vector<message_ptr> last_request_;
    std::size_t request_count_ = 0;
};

}  // namespace whilst
