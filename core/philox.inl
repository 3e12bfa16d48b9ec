// Philox4x32-10 (Salmon et al., 2011) and dropout's use of it, over a type U that is a 32-bit unsigned
// integer or a vector of them. Included in a namespace that defines, for U: `^`, construction from
// std::uint32_t, and `multiply_wide(U a, std::uint32_t b, U& high, U& low)`.

template <class U>
struct PhiloxBlock {
  U word[4];
};

/// Replaces N counters by their outputs. The blocks go through each round together, to hide latency.
template <class U, int N>
EPIFUSE_FUNCTION void philox(PhiloxBlock<U> (&blocks)[N], std::uint32_t key0, std::uint32_t key1) {
  EPIFUSE_UNROLL
  for (int round = 0; round < 10; ++round) {
    EPIFUSE_UNROLL
    for (int n = 0; n < N; ++n) {
      U(&c)[4] = blocks[n].word;
      U p_high, p_low, q_high, q_low;
      multiply_wide(c[0], 0xD2511F53U, p_high, p_low);
      multiply_wide(c[2], 0xCD9E8D57U, q_high, q_low);
      c[0] = q_high ^ c[1] ^ U(key0);
      c[1] = q_low;
      c[2] = p_high ^ c[3] ^ U(key1);
      c[3] = p_low;
    }
    key0 += 0x9E3779B9U;
    key1 += 0xBB67AE85U;
  }
}

/// Draws the words of N aligned groups of four elements. On entry words 2 and 3 of each block are the low and
/// high halves of its first element's index; on return word k belongs to its element k.
template <class U, int N>
EPIFUSE_FUNCTION void draw_words(PhiloxBlock<U> (&blocks)[N], DropoutVariant variant, std::uint64_t seed,
                                 std::uint64_t offset) {
  const bool shared = variant == DropoutVariant::index32;
  EPIFUSE_UNROLL
  for (int n = 0; n < N; ++n) {
    U(&c)[4] = blocks[n].word;
    if (shared) {
      // The index is a multiple of 4, so these exclusive ors add.
      c[0] = c[2];
      c[1] = c[2] ^ U(1U);
      c[3] = c[2] ^ U(3U);
    } else {
      c[0] = U(static_cast<std::uint32_t>(offset));
      c[1] = U(static_cast<std::uint32_t>(offset >> 32));
    }
  }
  philox(blocks, static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(shared ? seed : seed >> 32));
  if (shared) {
    EPIFUSE_UNROLL
    for (int n = 0; n < N; ++n) blocks[n].word[0] = blocks[n].word[1] = blocks[n].word[3] = blocks[n].word[2];
  }
}
