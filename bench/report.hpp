#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace whilst::bench {

/// Repeated measurements of one thing.
struct samples {
    std::vector<double> values;

    void add(double value) { values.push_back(value); }
    /// `fraction` runs from 0 to 1.
    double quantile(double fraction) const;
    double median() const { return quantile(0.5); }
};

enum class goal { ratio_at_least, ratio_at_most, difference_at_most, value_at_most };

/// One figure, beside a reference that was measured in the same run.
struct row {
    std::string name;
    std::string unit;
    samples measured;
    std::string reference_name;
    samples reference;
    bench::goal goal = goal::ratio_at_least;
    double target = 0;

    /// What `target` is compared with.
    double score() const;
    bool meets_target() const;
};

using report = std::vector<row>;

/// Three significant digits.
std::string figure(double value);

void write_json(const report& rows, const std::string& name);
void write_chart(const report& rows, const std::string& name);
void print_heading();
void print_row(const row& one);

class stopwatch {
public:
    double milliseconds() const {
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace whilst::bench
