#pragma once

#include "apps/cli/frontends/interactive/keys.hpp"
#include "apps/cli/terminal/columns.hpp"

#include <optional>

namespace whilst::cli {

/// A list to choose from with the arrows, which typing narrows.
class menu {
public:
    explicit menu(std::vector<std::string> options);

    void press(const keystroke& key);
    const std::string& filter() const { return filter_; }
    /// Its place among all the options. Nothing if none matches.
    std::optional<std::size_t> chosen() const;
    std::vector<styled_text> rows(std::size_t most) const;

private:
    void narrow();

    std::vector<std::string> options_;
    std::string filter_;
    std::vector<std::size_t> matches_;
    std::size_t selected_ = 0;
};

}  // namespace whilst::cli
