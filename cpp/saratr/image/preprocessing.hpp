// The preprocessing steps, each over many chips. A stack holds one chip a row: (n, height * width).
#pragma once

#include "saratr/image/segmentation.hpp"
#include "saratr/runtime/passes.hpp"

namespace saratr {
namespace detail {

template <class T>
void require_magnitudes(const View<T>& chip) {
  require(chip.size() > 0 && chip.outerStride() == chip.cols(), "a chip must be a contiguous image");
  const auto pixels = Array<T>::Map(chip.data(), chip.size());
  // Read as unsigned integers, negative values and NaN come after all others.
  using Unsigned = std::make_unsigned_t<Bits<T>>;
  Unsigned highest = 0;
  for (Index i = 0; i < chip.size(); ++i)
    highest = std::max(highest, std::bit_cast<Unsigned>(chip.data()[i]));
  if (highest < std::bit_cast<Unsigned>(std::numeric_limits<T>::max() / 2 / chip.size())) return;
  // Without negative values, a finite sum means finite pixels that can be added up.
  require(!(pixels.minCoeff() < 0),
          "a chip has negative pixels: magnitudes are linear, so convert decibels first");
  require(std::isfinite(pixels.sum()), "a chip holds NaN or infinity, or values too large to add up");
}

// Runs step(chip, chip_out) on each chip of a stack. Each thread has its own copy of `step` and its scratch.
template <class T, class Step>
Matrix<T> map_chips(const View<T>& stack,  // (n, height * width)
                    Index height, const Step& step) {
  require(height >= 1 && stack.cols() % height == 0, "the chips' height does not divide their pixels");
  const Index width = stack.cols() / height;
  Matrix<T> out = allocate<T>(stack.rows(), stack.cols());
  parallel_for(
      stack.rows(), [&] { return step; },
      [&](Index i, Step& own) {
        const View<T> chip = Matrix<T>::Map(stack.row(i).data(), height, width);
        require_magnitudes<T>(chip);
        own(chip, Matrix<T>::Map(out.row(i).data(), height, width));
      });
  return out;
}

}  // namespace detail

// Square windows from chips of any sizes, `up` rows above the target or the middle. The clutter level pads
// them.
template <class T>
Matrix<T> cut_windows(const std::vector<View<T>>& chips, Index size, bool about_target, Index up) {
  require(size >= 1, "the window's size must be positive");
  Matrix<T> out = allocate<T>(chips.size(), size * size);
  parallel_for(chips.size(), [&](Index i) {
    const View<T>& chip = chips[i];
    detail::require_magnitudes<T>(chip);
    const Position centre = about_target ? locate_target<T>(chip) : detail::middle_of(chip);
    const Index top = Index(std::floor(centre.row - (size - 1) / 2.0)) - up;
    const Index left = Index(std::floor(centre.column - (size - 1) / 2.0));
    const bool inside = top >= 0 && left >= 0 && top + size <= chip.rows() && left + size <= chip.cols();
    cut<T>(chip, top, left, inside ? 0 : sampled_median<T>(chip),
           Matrix<T>::Map(out.row(i).data(), size, size));
  });
  return out;
}

// Scales each chip so that its `brightest` brightest pixels reach 1, and clips them there.
template <class T>
Matrix<T> saturate(const View<T>& stack,  // (n, height * width)
                   Index height, Index brightest) {
  return detail::map_chips<T>(stack, height, [=](const View<T>& chip, Span<T> chip_out) {
    const T level = saturation_level(chip.data(), chip.size(), brightest);
    chip_out = chip.cwiseMin(level) / level;
  });
}

template <class T>
Matrix<T> despeckle(const View<T>& stack,  // (n, height * width)
                    Index height, double sigma) {
  return detail::map_chips<T>(stack, height, GaussianBlur<T>(sigma));
}

// Keeps the target, and fades to zero over about `margin` pixels outside it.
template <class T>
Matrix<T> remove_clutter(const View<T>& stack,  // (n, height * width)
                         Index height, double sigma, double threshold, double margin) {
  auto step = [segmenter = Segmenter<T>(sigma, threshold), fade = GaussianBlur<T>(margin),
               target = Matrix<T>()](const View<T>& chip, Span<T> chip_out) mutable {
    segmenter.find_target(chip);
    target = segmenter.mask.template cast<T>();
    fade(target, chip_out);
    chip_out.array() = (4 * chip_out.array()).min(T(1)) * chip.array();
  };
  return detail::map_chips<T>(stack, height, step);
}

// Moves the target's centroid to the middle, by fractions of a pixel. The clutter level fills what is
// uncovered.
template <class T>
Matrix<T> centre_targets(const View<T>& stack,  // (n, height * width)
                         Index height, double sigma, double threshold) {
  auto step = [segmenter = Segmenter<T>(sigma, threshold), scratch = Matrix<T>()](const View<T>& chip,
                                                                                  Span<T> chip_out) mutable {
    segmenter.find_target(chip);
    const Position middle = detail::middle_of(chip), at = segmenter.centroid;
    cut_between_pixels<T>(chip, {at.row - middle.row, at.column - middle.column}, segmenter.clutter_level,
                          chip_out, scratch);
  };
  return detail::map_chips<T>(stack, height, step);
}

template <class T>
Matrix<T> power_law(const View<T>& stack,  // (n, height * width)
                    Index height, double exponent) {
  return detail::map_chips<T>(stack, height, [=](const View<T>& chip, Span<T> chip_out) {
    const auto pixels = Array<T>::Map(chip.data(), chip.size());
    auto result = Array<T>::Map(chip_out.data(), chip_out.size());
    result = (T(exponent) * pixels.max(std::numeric_limits<T>::min()).log()).exp();
    require(std::isfinite(result.maxCoeff()), "the power law overflows: scale the chips first");
    result = (pixels > 0).select(result, T(0));
  });
}

// Each row at unit norm. A row of zeros stays so.
template <class T>
Matrix<T> unit_norm(const View<T>& rows) {
  Matrix<T> out = allocate<T>(rows.rows(), rows.cols());
  parallel_rows(rows.rows(), rows.cols(), [&](Index i) {
    const T largest = largest_magnitude<T>(rows.row(i));
    require(std::isfinite(largest), "a chip holds NaN or infinity");
    out.row(i) =
        rows.row(i) / std::max(largest, std::numeric_limits<T>::min());  // so that squares stay in range
    if (const T norm = out.row(i).norm(); norm > 0) out.row(i) *= 1 / norm;
  });
  return out;
}

// For each chip, a mask of its own size that holds each pixel's Region.
template <class T>
std::vector<Mask> segment(const std::vector<View<T>>& chips, double sigma, double threshold) {
  std::vector<Mask> masks(chips.size());
  parallel_for(
      chips.size(), [&] { return Segmenter<T>(sigma, threshold); },
      [&](Index i, Segmenter<T>& segmenter) {
        detail::require_magnitudes<T>(chips[i]);
        segmenter.find_target(chips[i]);
        segmenter.add_shadow();
        masks[i] = segmenter.mask;
      });
  return masks;
}

}  // namespace saratr
