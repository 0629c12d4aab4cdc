// Operations on one image: smoothing, medians, shifts and connected regions.
#pragma once

#include <cmath>
#include <vector>

#include "saratr/image/selection.hpp"
#include "saratr/linalg/product.hpp"

namespace saratr {

using Mask = Matrix<std::uint8_t>;

struct Position {
  double row, column;
};

// Index i of an axis of size n that is mirrored at its ends, edge pixels included.
inline Index reflect(Index i, Index n) {
  while (i < 0 || i >= n) i = i < 0 ? -1 - i : 2 * n - 1 - i;
  return i;
}

// A Gaussian of height 1 over the pixels 0 to size - 1.
template <class T>
Vector<T> gaussian(Index size, double centre, double sigma) {
  return (-((Array<T>::LinSpaced(size, 0, T(size - 1)) - T(centre)) / T(sigma)).square() / 2).exp();
}

// A separable Gaussian cut at three sigmas, with mirrored edges.
template <class T>
class GaussianBlur {
 public:
  explicit GaussianBlur(double sigma) : radius_(Index(3 * sigma + 0.5)), taps_(2 * radius_ + 1) {
    require(sigma >= 0 && sigma <= 1000, "sigma must be between 0 and 1000");
    for (Index k = -radius_; k <= radius_; ++k)
      taps_(k + radius_) = k ? T(std::exp(-0.5 * k * k / (sigma * sigma))) : 1;
    taps_ /= taps_.sum();
  }

  // The output must not overlap the image.
  void operator()(const View<T>& image,   // (h, w)
                  Span<T> blurred_out) {  // (h, w)
    const Index height = image.rows(), width = image.cols();
    padded_.resize(height, width + 2 * radius_);
    lines_.resize(height + 2 * radius_);
    for (Index i = 0; i < Index(lines_.size()); ++i)
      lines_[i] = image.row(reflect(i - radius_, height)).data();
    for (Index i = 0; i < height; ++i)
      combine([lines = &lines_[i]](Index k) { return lines[k]; }, &padded_(i, radius_), width);
    for (Index k = 1; k <= radius_; ++k) {
      padded_.col(radius_ - k) = padded_.col(radius_ + reflect(-k, width));
      padded_.col(radius_ + width - 1 + k) = padded_.col(radius_ + reflect(width - 1 + k, width));
    }
    for (Index i = 0; i < height; ++i)
      combine([line = &padded_(i, 0)](Index k) { return line + k; }, &blurred_out(i, 0), width);
  }

 private:
  // Writes the sum of taps(k) * line(k), in runs as long as the width allows.
  template <int Run = 4 * kLanes<T>, class Line>
  void combine(const Line& line, T* sum_out, Index width, Index start = 0) const {
    using Piece = Eigen::Array<T, Run, 1>;
    const Index radius = radius_;
    const T* const taps = taps_.data();
    // The last packet overlaps the one before.
    for (; Run == kLanes<T> ? width >= Run && start < width : start + Run <= width; start += Run) {
      const Index j = std::min(start, width - Run);
      Piece sum = taps[radius] * Piece::Map(line(radius) + j);
      for (Index k = 0; k < radius; ++k)
        sum += taps[k] * (Piece::Map(line(k) + j) + Piece::Map(line(2 * radius - k) + j));
      Piece::Map(sum_out + j) = sum;
    }
    if constexpr (Run > 1) {
      if (start < width) combine<(Run > kLanes<T> ? Run / 2 : 1)>(line, sum_out, width, start);
    }
  }

  Index radius_;
  Array<T> taps_;
  std::vector<const T*> lines_;
  Matrix<T> padded_;
};

// The median of every third pixel of every third row, which is as good as the whole for a clutter level.
template <class T>
T sampled_median(const View<T>& image) {
  const Matrix<T> sample = image(Eigen::seq(0, image.rows() - 1, 3), Eigen::seq(0, image.cols() - 1, 3));
  return nth_largest(sample.data(), sample.size(), (sample.size() + 1) / 2);
}

// window_out(i, j) = image(top + i, left + j), or `outside` beyond the image.
template <class T>
void cut(const View<T>& image, Index top, Index left, T outside, Span<T> window_out) {
  const Index first_row = std::max<Index>(0, -top), first_column = std::max<Index>(0, -left);
  const Index height = std::min(window_out.rows(), image.rows() - top) - first_row;
  const Index width = std::min(window_out.cols(), image.cols() - left) - first_column;
  if (height < window_out.rows() || width < window_out.cols()) window_out.setConstant(outside);
  if (height <= 0 || width <= 0) return;
  window_out.block(first_row, first_column, height, width) =
      image.block(top + first_row, left + first_column, height, width);
}

// The same from a fractional corner, by bilinear interpolation.
template <class T>
void cut_between_pixels(const View<T>& image, Position corner, T outside, Span<T> window_out,
                        Matrix<T>& scratch) {
  const double top = std::floor(corner.row), left = std::floor(corner.column);
  const T down = T(corner.row - top), across = T(corner.column - left);
  const Index height = window_out.rows(), width = window_out.cols();
  scratch.resize(height + 1, width + 1);
  cut<T>(image, Index(top), Index(left), outside, scratch);
  const auto line = [&](Index i) {
    return (1 - across) * scratch.middleRows(i, height).leftCols(width) +
           across * scratch.middleRows(i, height).rightCols(width);
  };
  window_out = (1 - down) * line(0) + down * line(1);
}

// Calls visit(row, first column, end column) for each run of the 4-connected region about a seed in which
// inside(value) holds, and sets those pixels of the mask, which must start clear there, to `label`.
template <class T, class Inside, class Visit>
void flood_fill(const Matrix<T>& image, Index row, Index column, Inside&& inside, Mask& mask_inout,
                std::uint8_t label, Visit&& visit) {
  const auto open = [&](Index i, Index j) { return !mask_inout(i, j) && inside(image(i, j)); };
  std::vector<std::pair<Index, Index>> seeds{{row, column}};
  while (!seeds.empty()) {
    const auto [i, j] = seeds.back();
    seeds.pop_back();
    if (!open(i, j)) continue;
    Index first = j, end = j + 1;
    while (first > 0 && open(i, first - 1)) --first;
    while (end < image.cols() && open(i, end)) ++end;
    std::fill(&mask_inout(i, first), &mask_inout(i, end - 1) + 1, label);
    visit(i, first, end);
    for (Index next : {i - 1, i + 1}) {
      if (next < 0 || next >= image.rows()) continue;
      for (Index k = first; k < end; ++k) {
        if (open(next, k) && (k == first || !open(next, k - 1))) seeds.emplace_back(next, k);
      }
    }
  }
}

}  // namespace saratr
