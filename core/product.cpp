#include <epifuse/core/product.hpp>

namespace epifuse::detail {

Matrices Matrices::of(const Tensor& tensor, int batch_rank) {
  const auto stride = [&](int from_end) {
    const int axis = tensor.rank() - from_end;
    return axis < 0 || tensor.shape[axis] == 1 ? 0 : tensor.strides[axis];
  };
  Matrices matrices{static_cast<char*>(tensor.data), tensor.type, stride(2), stride(1), {}};
  for (int axis = 0; axis < batch_rank; ++axis) matrices.batch_strides[axis] = stride(batch_rank + 2 - axis);
  return matrices;
}

Product Product::of(const Tensor& a, const Tensor& b, const Tensor& c) {
  const int axes = c.rank() - 2;
  const std::int64_t k = a.shape[a.rank() - 1];
  Product product{Matrices::of(a, axes),
                  Matrices::of(b, axes),
                  Matrices::of(c, axes),
                  c.shape[axes],
                  c.shape[axes + 1],
                  k,
                  0,
                  {},
                  1,
                  k};
  Matrices* const all[] = {&product.a, &product.b, &product.c};
  int& rank = product.batch_rank;
  for (int axis = 0; axis < axes; ++axis) {
    if (c.shape[axis] == 1) continue;
    bool continues = rank > 0;
    for (const Matrices* each : all)
      continues = continues && each->batch_strides[rank - 1] == each->batch_strides[axis] * c.shape[axis];
    if (!continues) product.batch_extents[rank++] = 1;
    product.batch_extents[rank - 1] *= c.shape[axis];
    for (Matrices* each : all) each->batch_strides[rank - 1] = each->batch_strides[axis];
  }
  if (rank == 0 || product.b.batch_strides[rank - 1] != 0) return product;
  for (Matrices* each : {&product.a, &product.c}) {
    if (product.m > 1 && each->batch_strides[rank - 1] != each->row_stride * product.m) return product;
  }
  --rank;
  if (product.m == 1) {
    for (Matrices* each : {&product.a, &product.c}) each->row_stride = each->batch_strides[rank];
  }
  product.m *= product.batch_extents[rank];
  return product;
}

}  // namespace epifuse::detail
