// Cheap signs that a chip is on another tone curve, resized or rotated.
#pragma once

#include "saratr/robust/canvas.hpp"

namespace saratr::robust {

// The mean of the values from the `first` smallest to the `last` smallest, counting from 0.
inline float mean_of_ranks(const Image& values, Index first, Index last) {
  const Index n = values.size();
  const float low = nth_largest(values.data(), n, n - first), high = nth_largest(values.data(), n, n - last);
  const float excess = (values.array().max(low).min(high) - low).sum() - (n - 1 - last) * (high - low);
  return low + excess / (last - first + 1);
}

// For each chip: its clutter's spread, log(upper quartile / lower); its roughness; and the gap between those
// quartiles. (n, 3), and NaN where there is no clutter to measure.
inline Image clutter_cues(const std::vector<View<float>>& chips) {
  constexpr Index side = 192;  // of the middle that is measured
  Image cues = Image::Constant(chips.size(), 3, std::numeric_limits<float>::quiet_NaN());
  parallel_for(chips.size(), [&](Index i) {
    const View<float>& chip = chips[i];
    const Index height = std::min(side, chip.rows()), width = std::min(side, chip.cols());
    Image lines(ceil_div(height, 3), width);
    for (Index k = 0; k < lines.rows(); ++k)
      lines.row(k) = chip.row((chip.rows() - height) / 2 + 3 * k).segment((chip.cols() - width) / 2, width);
    detail::require_magnitudes<float>(lines);
    // Means of ranks move smoothly where 8-bit quartiles would jump.
    const Index n = lines.size();
    const float low = mean_of_ranks(lines, n / 8, 3 * n / 8),
                high = mean_of_ranks(lines, 5 * n / 8, 7 * n / 8);
    if (!(0 < low && low < high) || width < 2) return;
    const float gap = high - low;
    const float step =
        (lines.rightCols(width - 1) - lines.leftCols(width - 1)).array().abs().min(2 * gap).mean();
    cues.row(i) << std::log(high / low), step / gap, gap;
  });
  return cues;
}

// The darkest patch above, right of, below and left of each source's target: (n, 4), in clutter levels.
inline Image darkness_by_side(const View<float>& canvases, const Indices& sources) {
  require(canvases.cols() == kCanvas * kCanvas, "each row must be a square canvas");
  constexpr Index half = kCanvas / 2, middle = half / 2, near = 3, far = 16, length = far - near;
  Image darkness(sources.size(), 4);
  parallel_for(sources.size(), [&](Index i) {
    const float* const pixels = square_image(canvases, sources(i)).data();
    Image halved(half, half);
    for (Index row = 0; row < half; ++row) {
      const float *const upper = pixels + 2 * row * kCanvas, *const lower = upper + kCanvas + 1;
      for (Index j = 0; j < half; ++j)
        halved(row, j) = (std::min(upper[2 * j], 1.5f) + std::min(lower[2 * j], 1.5f)) / 2;
    }
    const Image smooth = blurred(halved, 1.6);
    darkness.row(i) << smooth.block(middle - far, middle - near, length, 2 * near).minCoeff(),
        smooth.block(middle - near, middle + near, 2 * near, length).minCoeff(),
        smooth.block(middle + near, middle - near, length, 2 * near).minCoeff(),
        smooth.block(middle - near, middle - far, 2 * near, length).minCoeff();
  });
  return darkness;
}

}  // namespace saratr::robust
