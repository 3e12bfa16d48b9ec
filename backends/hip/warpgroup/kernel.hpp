// A layer on Hopper: the product and all of its stages, with the sums in registers.
//
// Each block keeps one tile of columns, and loops over bands of rows. One warpgroup only starts copies, which
// the copy engine brings into a ring of stages, a chunk of terms each. A team of the other warpgroups
// multiplies what its ring holds, and then runs the stages on its sums (sums_tile.hpp).
//
// If the image of b (weights.hpp) fits shared memory it stays there, and each warpgroup is a team, so that
// one multiplies while the others run stages. Otherwise all form one team, and a stage holds b's chunk too.
#pragma once

#include <epifuse/backends/hip/overlap.hpp>
#include <epifuse/backends/hip/warpgroup/chunk_product.hpp>
#include <epifuse/backends/hip/warpgroup/sums_tile.hpp>
#include <epifuse/core/tile/static_chain.hpp>

namespace epifuse::detail::hip {

/// Writes the squares of a tile's image from `first` on, `step` apart.
template <class Form>
EPIFUSE_DEVICE void arrange(const WarpgroupLayout& layout, int column_tile, int first, int step,
                            unsigned char* image) {
  constexpr int size = sizeof(typename Form::Factor);
  constexpr int columns = Form::shape.columns;
  EPIFUSE_ROLLED
  for (int square = first; square < Weights::squares(size, columns, layout.chunks); square += step)
    layout.b.arrange<size, columns, Form::run>(square, column_tile * columns, image);
}

/// The same number of blocks write each image.
template <class Form>
__global__ void __launch_bounds__(arranging_threads)
    arranging_kernel(EPIFUSE_KERNEL_ARGUMENT WarpgroupLayout layout) {
  let_successor_start();
  await_predecessor();
  const int tile = blockIdx.x % layout.column_tiles;
  arrange<Form>(layout, tile, blockIdx.x / layout.column_tiles * arranging_threads + threadIdx.x,
                gridDim.x / layout.column_tiles * arranging_threads,
                layout.images + tile * layout.chunks * Form::shape.columns * chunk_line_bytes);
}

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

/// A thread's place in its team's ring.
struct Ring {
  const WarpgroupLayout& layout;
  std::uint32_t buffers;
  std::uint32_t barriers;
  int stage = 0;
  int parity = 0;

  EPIFUSE_DEVICE Ring(const WarpgroupLayout& of, std::uint32_t shared, int team)
      : layout(of),
        buffers(shared + of.rings_start + team * of.stages * of.stage_bytes),
        barriers(shared + of.barriers_start + team * of.stages * 2 * Barrier::bytes) {}

  EPIFUSE_DEVICE std::uint32_t buffer() const { return buffers + stage * layout.stage_bytes; }
  EPIFUSE_DEVICE Barrier filled() const { return {barriers + stage * 2 * Barrier::bytes}; }
  EPIFUSE_DEVICE Barrier emptied() const { return {filled().address + Barrier::bytes}; }

  EPIFUSE_DEVICE void advance() {
    if (++stage < layout.stages) return;
    stage = 0;
    parity ^= 1;
  }
};

template <class Form, class Chain>
class WarpgroupBlock {
 public:
  EPIFUSE_DEVICE WarpgroupBlock(const Descriptor<Chain::words>& descriptor, const WarpgroupLayout& layout)
      : descriptor_(descriptor), layout_(layout) {
    shared_ = dynamic_shared_memory<unsigned char>();
    shared_ += -ptx::shared_address(shared_) % swizzle_bytes;
  }

  EPIFUSE_DEVICE void run() {
    let_successor_start();
    if (wave_ < teams() && lane_number() < layout_.stages) {
      Ring ring = ring_of(wave_);
      ring.stage = lane_number();
      ring.filled().open(1);
      ring.emptied().open(layout_.members * group_waves);
      Barrier::publish();
    }
    const bool copies = wave_ >= shape.groups * group_waves;
    if (shape.buffered && !copies && lane_number() == 0) {
      row_buffer().filled.open(1);
      Barrier::publish();
    }
    if (layout_.mailbox_bytes != 0) Mailbox(mailbox_room()).open(!copies && lane_number() == 0);
    __syncthreads();
    await_predecessor();
    if (copies) {
      ptx::set_registers<shape.groups == 2 ? 40 : 32, false>();
      if (wave_ % group_waves < teams() && lane_number() == 0) copy(wave_ % group_waves);
    } else {
      ptx::set_registers<shape.groups == 2 ? 232 : 160, true>();
      compute();
    }
  }

 private:
  static constexpr int group_waves = group_threads / 32;
  static constexpr WarpgroupShape shape = Form::shape;
  static constexpr int rows_bytes = shape.rows * chunk_line_bytes;
  static constexpr int chunk_bytes = shape.columns * chunk_line_bytes;
  static constexpr int chunk_terms = chunk_line_bytes / sizeof(typename Form::Factor);
  using Context = SumContext<Form>;
  using Sums = typename Form::Sums;

  EPIFUSE_DEVICE bool resident() const { return layout_.images == nullptr; }
  EPIFUSE_DEVICE int teams() const { return resident() ? shape.groups : 1; }
  EPIFUSE_DEVICE Ring ring_of(int team) const { return {layout_, ptx::shared_address(shared_), team}; }
  EPIFUSE_DEVICE unsigned char* mailbox_room() const {
    return shared_ + layout_.mailboxes_start + wave_ * layout_.mailbox_bytes;
  }

  EPIFUSE_DEVICE RowBuffer row_buffer() const {
    const std::uint32_t first =
        ptx::shared_address(shared_) + layout_.buffers_start + wave_ * layout_.buffer_bytes;
    return {first, {first + layout_.buffer_bytes - Barrier::bytes}, 0};
  }

  /// Calls visit(first_row) for each of the team's bands.
  template <class Visit>
  EPIFUSE_DEVICE void for_each_band(int team, const Visit& visit) const {
    const int slots = static_cast<int>(gridDim.x) / layout_.column_tiles;
    EPIFUSE_ROLLED
    for (int band = team * slots + slot_; band < layout_.bands; band += teams() * slots)
      visit(band * layout_.members * shape.rows);
  }

  EPIFUSE_DEVICE void copy(int team) const {
    Ring ring = ring_of(team);
    for_each_band(team, [&](int first_row) {
      EPIFUSE_ROLLED
      for (int chunk = 0; chunk < layout_.chunks; ++chunk, ring.advance()) {
        ring.emptied().await(ring.parity ^ 1);
        ring.filled().arrive_and_expect(layout_.stage_bytes);
        EPIFUSE_ROLLED
        for (int member = 0; member < layout_.members; ++member) {
          const int row = first_row + member * shape.rows;
          const int term = chunk * chunk_terms;
          ptx::copy_box(ring.buffer() + member * rows_bytes, reinterpret_cast<const CUtensorMap&>(layout_.a),
                        Form::across ? row : term, Form::across ? term : row, ring.filled());
        }
        if (resident()) continue;
        ptx::copy_bytes(ring.buffer() + shape.groups * rows_bytes,
                        layout_.images + (column_tile_ * layout_.chunks + chunk) * chunk_bytes, chunk_bytes,
                        ring.filled());
      }
    });
  }

  EPIFUSE_DEVICE void arrange_weights() const {
    constexpr int threads = shape.groups * group_threads;
    arrange<Form>(layout_, column_tile_, threadIdx.x, threads, shared_);
    ptx::hand_over_shared();
    ptx::meet(threads);
  }

  static EPIFUSE_DEVICE void pin(Sums& sums) {
    EPIFUSE_UNROLL
    for (int i = 0; i < Form::thread_rows * Form::thread_columns; ++i)
      ptx::pin(Form::sum_of(sums, i % Form::thread_rows, i / Form::thread_rows));
  }

  static EPIFUSE_DEVICE void release(Barrier emptied) {
    if constexpr (!Form::ends_late) wave_barrier();
    if (lane_number() == 0) emptied.arrive();
  }

  EPIFUSE_DEVICE void multiply(Ring& ring, int member, int row, Sums& sums, const auto& fetch) const {
    if constexpr (Form::ends_late) pin(sums);
    Barrier last{};
    int chunk = 0;
    EPIFUSE_ROLLED
    do {
      const std::uint32_t b = resident() ? ptx::shared_address(shared_) + chunk * chunk_bytes
                                         : ring.buffer() + shape.groups * rows_bytes;
      ring.filled().await(ring.parity);
      ChunkProduct<Form>{ring.buffer() + member * rows_bytes, b, row, layout_.b.k - chunk * chunk_terms}
          .add_to(sums);
      if constexpr (Form::ends_late) {
        ptx::await_products<1>();
        if (chunk > 0) release(last);
        // By then the last band's results have left the buffers.
        if (shape.buffered && chunk == layout_.chunks / 4) fetch();
        last = ring.emptied();
      } else {
        release(ring.emptied());
      }
      ring.advance();
    } while (++chunk < layout_.chunks);
    if constexpr (Form::ends_late) {
      ptx::await_products<0>();
      pin(sums);
      release(last);
    }
  }

  EPIFUSE_DEVICE void compute() const {
    if (resident()) arrange_weights();
    const int group = wave_ / group_waves;
    const int team = resident() ? group : 0;
    const int member = group - team;
    const int row = wave_ % group_waves * (shape.rows / group_waves) +
                    lane_number() / 4 * (Form::across ? Form::thread_rows : 1);
    const int column = column_tile_ * shape.columns + lane_number() % 4 * Form::run;
    Ring ring = ring_of(team);
    Mailbox mailbox(mailbox_room());
    RowBuffer buffer = row_buffer();
    for_each_band(team, [&](int first_row) {
      const auto sites =
          Context::sites_at(first_row + member * shape.rows + row, column, layout_.m, layout_.b.n, buffer);
      const auto fetch = [&] { Chain::prefetch(descriptor_, sites); };
      if constexpr (!shape.buffered) fetch();
      Sums sums = {};
      multiply(ring, member, row, sums, fetch);
      auto* const inbox = reinterpret_cast<typename Form::Real*>(mailbox_room() + Mailbox::bytes);
      Context context{{}, layout_, sites, sums, mailbox, inbox, column_tile_};
      Chain::template run<typename Context::Tile>(descriptor_, {}, sites, context);
      buffer.parity ^= 1;
    });
    if constexpr (shape.buffered) ptx::await_stores();
  }

  const Descriptor<Chain::words>& descriptor_;
  const WarpgroupLayout& layout_;
  unsigned char* shared_;
  /// Taken from one lane, so that the compiler knows it to be the same in all.
  int wave_ = value_of_lane(static_cast<int>(threadIdx.x) / 32, 0);
  int slot_ = static_cast<int>(blockIdx.x) / layout_.column_tiles;
  int column_tile_ = static_cast<int>(blockIdx.x) - slot_ * layout_.column_tiles;
};

#endif

template <class Form, class Chain>
__global__ void __launch_bounds__((Form::shape.groups + 1) * group_threads, 1)
    warpgroup_kernel([[maybe_unused]] EPIFUSE_KERNEL_ARGUMENT Descriptor<Chain::words> descriptor,
                     [[maybe_unused]] EPIFUSE_KERNEL_ARGUMENT WarpgroupLayout layout) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
  WarpgroupBlock<Form, Chain>(descriptor, layout).run();
#endif
}

template <class Chain, class Form>
WarpgroupKernels::Entry warpgroup_entry() {
  return {reinterpret_cast<const void*>(&warpgroup_kernel<Form, Chain>),
          reinterpret_cast<const void*>(&arranging_kernel<Form>), Form::shape};
}

template <class Chain, class... Forms>
WarpgroupKernels warpgroup_entries() {
  return {
      {Chain::Signature::slots, Chain::Signature::size}, Chain::words, {warpgroup_entry<Chain, Forms>()...}};
}

/// The kernels that multiply factors of type T, and then run `Stages`.
template <class T, class Stages>
WarpgroupKernels compile_warpgroups() {
  using Chain = StaticChain<decltype(Signature<Slot{{Op::assign, Input::product}}>{} + Stages{})>;
  if constexpr (sizeof(T) == 2) {
    return warpgroup_entries<Chain, WarpgroupForm<T, 64, 256, 2>, WarpgroupForm<T, 64, 128, 3>,
                             WarpgroupForm<T, 128, 64, 3>, WarpgroupForm<T, 64, 256, 2, false, true>>();
  } else if constexpr (sizeof(T) == 1) {
    return warpgroup_entries<Chain, WarpgroupForm<T, 64, 256, 2>, WarpgroupForm<T, 64, 128, 3>,
                             WarpgroupForm<T, 128, 64, 3>>();
  } else {
    constexpr int rows = 512 / sizeof(T);
    return warpgroup_entries<Chain, WarpgroupForm<T, rows, 64, 3>, WarpgroupForm<T, rows, 64, 3, true>>();
  }
}

}  // namespace epifuse::detail::hip
