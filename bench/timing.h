#pragma once
#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace bench {

using Step = std::function<void()>;

inline double median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

inline double seconds_of(const Step& step) {
  const auto start = std::chrono::steady_clock::now();
  step();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The median time of a step, repeated for at least `budget` seconds.
inline double median_seconds(const Step& step, double budget) {
  std::vector<double> times;
  for (double spent = 0; spent < budget || times.size() < 3; spent += times.back()) {
    times.push_back(seconds_of(step));
  }
  return median(times);
}

/// Each step's median time. They take turns, so a machine whose speed drifts is fair to all.
inline std::vector<double> seconds_in_turns(const std::vector<Step>& steps) {
  constexpr int kRounds = 9;
  constexpr double kSecondsPerTurn = 0.1;
  std::vector<std::vector<double>> rounds(steps.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t k = 0; k < steps.size(); ++k) {
      rounds[k].push_back(median_seconds(steps[k], kSecondsPerTurn));
    }
  }
  std::vector<double> medians(steps.size());
  std::ranges::transform(rounds, medians.begin(), median);
  return medians;
}

}  // namespace bench
