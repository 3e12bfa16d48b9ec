// The two kinds of block that minilm.py hands to epifuse. Tensors are dense f32 on the host, and a weight has
// a row for each output, as PyTorch keeps it. Both return null, or what went wrong.
#include <epifuse/epifuse.h>

static epifuse_tensor matrix(const float* data, int64_t rows, int64_t columns) {
  return epifuse_row_major(data, EPIFUSE_HOST_MEMORY, EPIFUSE_F32, 2, (int64_t[]){rows, columns});
}

static epifuse_tensor vector(const float* data, int64_t length) {
  return epifuse_row_major(data, EPIFUSE_HOST_MEMORY, EPIFUSE_F32, 1, &length);
}

static epifuse_stage product(int64_t m, int64_t n, int64_t k, const float* x, const float* weight) {
  return epifuse_matmul(matrix(x, m, k), epifuse_transpose(matrix(weight, n, k)));
}

static const char* run(const epifuse_stage* pipeline, size_t length, epifuse_tensor y) {
  return epifuse_run(pipeline, length, y, NULL) == EPIFUSE_SUCCESS ? NULL : epifuse_error_message();
}

const char* linear_gelu(int64_t m, int64_t n, int64_t k, float* y, const float* x, const float* weight,
                        const float* bias) {
  const epifuse_stage pipeline[] = {product(m, n, k, x, weight), epifuse_bias(vector(bias, n)),
                                    epifuse_activation(epifuse_named("gelu_erf"))};
  return run(pipeline, 3, matrix(y, m, n));
}

const char* linear_add_layernorm(int64_t m, int64_t n, int64_t k, float* y, const float* x,
                                 const float* weight, const float* bias, const float* residual,
                                 const float* gamma, const float* beta, double epsilon) {
  const epifuse_stage pipeline[] = {product(m, n, k, x, weight), epifuse_bias(vector(bias, n)),
                                    epifuse_binary("add", matrix(residual, m, n)),
                                    epifuse_layernorm(vector(gamma, n), vector(beta, n), epsilon, NULL)};
  return run(pipeline, 4, matrix(y, m, n));
}
