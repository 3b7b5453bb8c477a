#pragma once

#include <functional>
#include <string>
#include <string_view>

/// A server with no reasoning parser leaves `<think>…</think>` at the start of the answer.
namespace whilst {

/// Parts such thoughts from the answer as the text arrives, however it is cut.
class thought_splitter {
public:
    using sink = std::function<void(std::string_view)>;

    thought_splitter(sink on_answer, sink on_thought)
        : on_answer_(std::move(on_answer)), on_thought_(std::move(on_thought)) {}

    void add(std::string_view piece);
    void finish();

private:
    enum class section { start, thought, after_thought, answer };

    void look_for_opening();
    void look_for_closing();

    sink on_answer_;
    sink on_thought_;
    section section_ = section::start;
    std::string held_;
    std::string closing_;
};

/// The answer in a whole reply. Thoughts also go if a template wrote their opening tag into the prompt.
std::string without_thoughts(std::string_view text);

}  // namespace whilst
