// Normalised correlation of pictures with templates, at the best of several shifts.
#pragma once

#include "saratr/robust/window_codes.hpp"

namespace saratr::robust {

// Which templates are worth matching in full: the best `count` of each run, by their leading coordinates.
struct Shortlist {
  Indices starts;  // of the runs of templates
  Index count, coordinates;

  Index size_of(Index run, Index templates) const {
    return (run + 1 < starts.size() ? starts(run + 1) : templates) - starts(run);
  }
};

constexpr float kRoughOffset = 2;  // makes every rough cosine positive, as a Selector needs

// Each picture's rough cosine with each template, at the best of a few shifts, plus kRoughOffset: (n, t).
inline Image rough_cosines(const Image& codes,            // (n * shifts, d)
                           const View<float>& templates,  // (t, d or fewer)
                           MaxShift max_shift) {
  const auto probes = max_shift.probes();
  const Index n = codes.rows() / max_shift.shifts(), count = probes.size();
  // The probes are few enough to stay in the L1 cache, so the templates pass them unpacked.
  Image by_row(count * n, templates.cols()),
      leading = Image::Zero(by_row.cols(), round_up(by_row.rows(), kLanes<float>));
  for (Index row = 0; row < by_row.rows(); ++row)
    by_row.row(row) = codes.row(row % n * max_shift.shifts() + probes[row / n]).head(by_row.cols());
  transpose<float>(by_row, leading.leftCols(by_row.rows()));

  constexpr Index piece = 16;
  Image best(n, templates.rows()), cosines(piece, leading.cols()), highest(piece, n);
  for (Index top = 0; top < templates.rows(); top += piece) {
    const Index height = std::min(piece, templates.rows() - top);
    multiply<float>(templates.middleRows(top, height), leading, cosines.topRows(height));
    for (Index i = 0; i < height; ++i) {
      const auto probe = [&](Index k) { return Array<float>::Map(&cosines(i, k * n), n); };
      Array<float>::Map(&highest(i, 0), n) =
          probe(0).max(probe(1)).max(probe(2)).max(probe(3)).max(probe(4)) + kRoughOffset;
    }
    transpose<float>(highest.topRows(height), best.middleCols(top, height));
  }
  return best;
}

// One picture's cosine with each of some templates, at the best shift.
inline void best_cosines(const View<float>& codes,      // (shifts, d)
                         const View<float>& templates,  // (t, d)
                         const std::int64_t* places, Values<float> best_out) {
  // The shifts fill whole packets, with the last repeated. One that is left over, as of 25, goes alone.
  const Index shifts = codes.rows(), packed = shifts - (shifts > 1 && shifts % kLanes<float> == 1);
  Image shifted(codes.cols(), round_up(packed, kLanes<float>));
  transpose<float>(codes.topRows(packed), shifted.leftCols(packed));
  for (Index j = packed; j < shifted.cols(); ++j) shifted.col(j) = shifted.col(packed - 1);

  constexpr Index piece = kTileRows, line = 16;
  Image some = Image::Zero(piece, codes.cols()), cosines(piece, shifted.cols());
  for (Index first = 0; first < best_out.size(); first += piece) {
    const Index count = std::min(piece, best_out.size() - first);
    for (Index k = 0; k < count; ++k) {
      some.row(k) = templates.row(places[first + k]);
      const float* const next =
          templates.row(places[std::min(first + k + piece, best_out.size() - 1)]).data();
      for (Index j = 0; j < some.cols(); j += line) simd::prefetch(next + j);
    }
    multiply_padded(some, shifted, some.cols(), cosines);
    for (Index k = 0; k < count; ++k) {
      const float highest = cosines.row(k).maxCoeff();
      best_out(first + k) = packed < shifts ? std::max(highest, some.row(k).dot(codes.row(packed))) : highest;
    }
  }
}

// The shortlisted templates of each picture, run by run, and its cosine with each at the best shift: two
// matrices (n, m). Pairs that are marked in `excluded` have the cosine 0.
inline std::pair<Matrix<std::int64_t>, Image> match_templates(
    const View<float>& pictures,   // (n, side²)
    const View<float>& basis,      // (kWindow², d)
    const View<float>& templates,  // (t, d), unit rows
    MaxShift max_shift, const Shortlist& shortlist,
    const View<bool>& excluded) {  // (n, t), or empty
  margin_of(pictures, max_shift);
  const Index n = pictures.rows(), t = templates.rows(), shifts = max_shift.shifts();
  require(basis.rows() == kWindow * kWindow && basis.cols() == templates.cols(),
          "the basis does not match the windows and templates");
  require(excluded.size() == 0 || (excluded.rows() == n && excluded.cols() == t),
          "the exclusions do not match the pictures and templates");
  require(shortlist.count > 0 && shortlist.coordinates > 0, "the shortlist is empty");
  Index m = 0;
  for (Index run = 0; run < shortlist.starts.size(); ++run) {
    require(shortlist.starts(run) >= 0 && shortlist.size_of(run, t) > 0, "the runs must be in order");
    m += std::min(shortlist.count, shortlist.size_of(run, t));
  }

  Matrix<std::int64_t> chosen(n, m);
  Image best(n, m);
  const WindowCoder coder(basis, max_shift);
  constexpr Index batch = 24;  // whose probes fill whole panels
  parallel_ranges(n, batch, [&](Index top, Index height) {
    const Image codes = coder(pictures.middleRows(top, height));
    require(std::isfinite(codes.sum()), "the pictures or the basis are not finite");
    Image rough =
        rough_cosines(codes, templates.leftCols(std::min(shortlist.coordinates, basis.cols())), max_shift);
    if (excluded.size()) rough = excluded.middleRows(top, height).select(0, rough);

    Selector<float> selector;
    for (Index i = 0; i < height; ++i) {
      std::int64_t* const places = chosen.row(top + i).data();
      for (Index run = 0, at = 0; run < shortlist.starts.size(); ++run) {
        const Index start = shortlist.starts(run), size = shortlist.size_of(run, t);
        const Index count = std::min(shortlist.count, size);
        selector.largest(&rough(i, start), size, count, places + at);
        for (Index end = at + count; at < end; ++at) places[at] += start;
      }
      best_cosines(codes.middleRows(i * shifts, shifts), templates, places, row_of(best, top + i));
      for (Index k = 0; k < m && excluded.size(); ++k) {
        if (excluded(top + i, places[k])) best(top + i, k) = 0;
      }
    }
  });
  return {std::move(chosen), std::move(best)};
}

}  // namespace saratr::robust
