// The coordinates, in a basis, of a picture's window at each of several shifts.
#pragma once

#include <array>
#include <numbers>

#include "saratr/robust/resample.hpp"

namespace saratr::robust {

constexpr Index kWindow = 24;  // the side of the part of a picture that is compared

using Window = Eigen::Matrix<float, kWindow, kWindow, Eigen::RowMajor>;

// How far a window may move from a picture's middle, each way, in the picture's pixels.
struct MaxShift {
  Index rows, columns;
  Index down() const { return 2 * rows + 1; }
  Index across() const { return 2 * columns + 1; }
  Index shifts() const { return down() * across(); }

  // The middle shift, and the four that lie half way to the corners.
  std::array<Index, 5> probes() const {
    const Index middle = shifts() / 2, lower = ceil_div(rows, 2) * across(), right = ceil_div(columns, 2);
    return {middle, middle - lower - right, middle - lower + right, middle + lower - right,
            middle + lower + right};
  }
};

// The pixels between a picture's edge and its middle window.
inline Index margin_of(const View<float>& pictures, MaxShift max_shift = {0, 0}) {
  const Index margin = (std::lround(std::sqrt(pictures.cols())) - kWindow) / 2;
  require(pictures.cols() >= kWindow * kWindow && std::min(max_shift.rows, max_shift.columns) >= 0 &&
              std::max(max_shift.rows, max_shift.columns) <= margin,
          "the shifts leave the picture");
  return margin;
}

// Each picture's middle window, minus its mean: (n, kWindow²).
inline Image middle_windows(const View<float>& pictures) {  // (n, side²)
  const Index margin = margin_of(pictures);
  Image windows(pictures.rows(), kWindow * kWindow);
  for (Index i = 0; i < pictures.rows(); ++i) {
    Window::Map(windows.row(i).data()) = square_image(pictures, i).block<kWindow, kWindow>(margin, margin);
    windows.row(i).array() -= windows.row(i).mean();
  }
  return windows;
}

// Toom and Cook's correlation: `outputs` shifts of a filter of `taps` take outputs + taps - 1 products, as
// result · ((filter · g) ⊙ (signal · d)). Its polynomials are homogeneous, and are evaluated at evenly spaced
// directions, which keeps the three matrices well conditioned.
struct ToomCook {
  Image filter, signal, result;  // (points, taps), (points, points), (outputs, points)

  ToomCook(Index outputs, Index taps) {
    const Index points = outputs + taps - 1;
    const auto angle = [&](Index j) { return std::numbers::pi * j / points; };
    const auto monomials = [&](Index count) -> Image {
      return Image::NullaryExpr(points, count, [&](Index j, Index k) {
        return float(std::pow(std::cos(angle(j)), count - 1 - k) * std::pow(std::sin(angle(j)), k));
      });
    };
    filter = monomials(taps);
    result = monomials(outputs).transpose();
    signal.resize(points, points);
    for (Index j = 0; j < points; ++j) {
      std::vector<double> lagrange(points);  // the polynomial that is 1 at point j, and 0 at the others
      lagrange[0] = 1;
      for (Index i = 0; i < points; ++i) {
        for (Index k = points - 1; k >= 0 && i != j; --k) {
          lagrange[k] = ((k ? lagrange[k - 1] : 0) * std::cos(angle(i)) - lagrange[k] * std::sin(angle(i))) /
                        std::sin(angle(j) - angle(i));
        }
      }
      std::copy(lagrange.begin(), lagrange.end(), &signal(j, 0));
    }
  }
};

// The window is cut into bands of rows, and each band's shifts along range are one Toom-Cook correlation.
// Five shifts then cost as much as two.
class WindowCoder {
 public:
  WindowCoder(const View<float>& basis,  // (kWindow², d)
              MaxShift max_shift)
      : shift_(max_shift),
        taps_(max_shift.rows == 1 || max_shift.rows == 2 ? 4
              : max_shift.rows == 3                      ? 2
                                                         : 1),
        bands_(kWindow / taps_),
        rule_(max_shift.down(), taps_),
        points_(rule_.signal.rows()),
        filters_(points_, bands_ * kWindow * basis.cols()) {
    // A basis with no constant part takes each window's mean away.
    Image level = basis;
    Image mean = Image::Zero(1, basis.cols());
    for (Index i = 0; i < level.rows(); ++i) mean += level.row(i) / float(level.rows());
    for (Index i = 0; i < level.rows(); ++i) level.row(i) -= mean;
    const Index line = kWindow * basis.cols();
    for (Index band = 0; band < bands_; ++band) {
      multiply<float>(rule_.filter, Image::Map(&level(band * taps_ * kWindow, 0), taps_, line),
                      filters_.middleCols(band * line, line));
    }
  }

  // (n * shifts, d), in rows of about unit length.
  Image operator()(const View<float>& pictures) const {  // (n, side²)
    const Index margin = margin_of(pictures, shift_), n = pictures.rows(), across = shift_.across();
    const Index depth = bands_ * kWindow, d = filters_.cols() / depth, rows = n * across;
    Image signals(points_ * rows, depth), patch, lines(points_, kWindow + across - 1);
    for (Index i = 0; i < n; ++i) {
      patch = square_image(pictures, i)
                  .block(margin - shift_.rows, margin - shift_.columns, kWindow + shift_.down() - 1,
                         lines.cols());
      patch.array() -= patch.mean();  // so that a high level costs no precision
      for (Index band = 0; band < bands_; ++band) {
        multiply<float>(rule_.signal, patch.middleRows(band * taps_, points_), lines);
        for (Index point = 0; point < points_; ++point) {
          for (Index j = 0; j < across; ++j) {
            signals.row(point * rows + i * across + j).segment<kWindow>(band * kWindow) =
                lines.row(point).segment<kWindow>(j);
          }
        }
      }
    }
    Image products(points_, rows * d);
    for (Index point = 0; point < points_; ++point) {
      multiply<float>(signals.middleRows(point * rows, rows), Image::Map(&filters_(point, 0), depth, d),
                      Image::Map(&products(point, 0), rows, d));
    }
    Image codes(n * shift_.shifts(), d);
    for (Index i = 0; i < n; ++i) {
      multiply<float>(rule_.result, products.middleCols(i * across * d, across * d),
                      Image::Map(&codes(i * shift_.shifts(), 0), shift_.down(), across * d));
    }
    for (auto code : codes.rowwise()) code *= 1 / (code.norm() + 1e-3f);
    return codes;
  }

 private:
  MaxShift shift_;
  Index taps_, bands_;
  ToomCook rule_;
  Index points_;
  Image filters_;  // (point, band and column and coordinate)
};

}  // namespace saratr::robust
