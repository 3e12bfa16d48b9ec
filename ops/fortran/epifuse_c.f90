! The C API as Fortran sees it: a mirror of epifuse.h. Programs use the module epifuse.
module epifuse_c
  use, intrinsic :: iso_c_binding
  implicit none

  enum, bind(c)
    enumerator :: EPIFUSE_SUCCESS = 0, EPIFUSE_ERROR, EPIFUSE_NOT_INITIALIZED
    enumerator :: EPIFUSE_F32 = 1, EPIFUSE_F64, EPIFUSE_F16, EPIFUSE_BF16, EPIFUSE_F8_E4M3, EPIFUSE_F8_E5M2
    enumerator :: EPIFUSE_E8M0, EPIFUSE_S32, EPIFUSE_S8, EPIFUSE_U8, EPIFUSE_S64
    enumerator :: EPIFUSE_HOST_MEMORY = 0, EPIFUSE_DEVICE_MEMORY
    enumerator :: EPIFUSE_OFFSET64 = 0, EPIFUSE_INDEX32
    enumerator :: EPIFUSE_PATH_AUTOMATIC = 0, EPIFUSE_PATH_KOKKOS, EPIFUSE_PATH_FAST
    enumerator :: EPIFUSE_MAX_RANK = 6
  end enum

  type, bind(c) :: epifuse_tensor
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: memory = 0, type = 0, rank = 0
    integer(c_int64_t) :: extents(EPIFUSE_MAX_RANK) = 0, strides(EPIFUSE_MAX_RANK) = 0
    real(c_double) :: number = 0
    integer(c_int64_t) :: integer = 0
  end type

  type(epifuse_tensor), parameter :: epifuse_none = epifuse_tensor()

  type, bind(c) :: epifuse_stage
    integer(c_int64_t) :: opaque(200)
  end type

  type, bind(c) :: epifuse_function
    character(kind=c_char) :: name(32)
    real(c_double) :: alpha, beta
  end type

  type, bind(c) :: epifuse_dropout_options
    type(epifuse_tensor) :: mask = epifuse_none
    integer(c_int) :: variant = EPIFUSE_OFFSET64, global_rank = 0
    integer(c_int64_t) :: global_shape(EPIFUSE_MAX_RANK) = 0, origin(EPIFUSE_MAX_RANK) = 0, first_index = 0
  end type

  type, bind(c) :: epifuse_row_options
    type(epifuse_tensor) :: mean = epifuse_none, variance = epifuse_none
    type(epifuse_tensor) :: inv_std = epifuse_none, mean_square = epifuse_none
    integer(c_int) :: row_axes = 1
    logical(c_bool) :: global_statistics = .false., accumulate = .false.
  end type

  type, bind(c) :: epifuse_options
    type(c_ptr) :: stream = c_null_ptr, tuner = c_null_ptr, workspace = c_null_ptr
    integer(c_size_t) :: workspace_bytes = 0
    type(c_ptr) :: configuration = c_null_ptr
    integer(c_int) :: path = EPIFUSE_PATH_AUTOMATIC
    logical(c_bool) :: reproducible = .false., interpret = .false., tf32 = .false.
  end type

  type, bind(c) :: c_route
    type(c_ptr) :: reason, configuration, candidates
    integer(c_size_t) :: workspace_bytes
    integer(c_int) :: path
  end type

  ! The pointer attribute makes the compiler refuse an expression, or an array that is not a target: either
  ! could be a temporary copy, gone before the pipeline runs.
  interface epifuse_array
    function epifuse_array_f32(array) bind(c)
      import
      real(c_float), pointer, intent(in) :: array(..)
      type(epifuse_tensor) :: epifuse_array_f32
    end function
    function epifuse_array_f64(array) bind(c)
      import
      real(c_double), pointer, intent(in) :: array(..)
      type(epifuse_tensor) :: epifuse_array_f64
    end function
    function epifuse_array_s8(array) bind(c)
      import
      integer(c_int8_t), pointer, intent(in) :: array(..)
      type(epifuse_tensor) :: epifuse_array_s8
    end function
    function epifuse_array_bits16(array) bind(c)
      import
      integer(c_int16_t), pointer, intent(in) :: array(..)
      type(epifuse_tensor) :: epifuse_array_bits16
    end function
    function epifuse_array_s32(array) bind(c)
      import
      integer(c_int32_t), pointer, intent(in) :: array(..)
      type(epifuse_tensor) :: epifuse_array_s32
    end function
    function epifuse_array_s64(array) bind(c)
      import
      integer(c_int64_t), pointer, intent(in) :: array(..)
      type(epifuse_tensor) :: epifuse_array_s64
    end function
    function epifuse_array_bool(array) bind(c)
      import
      logical(c_bool), pointer, intent(in) :: array(..)
      type(epifuse_tensor) :: epifuse_array_bool
    end function
  end interface

  ! What Fortran calls as it is.
  interface
    function epifuse_default_memory() bind(c)
      import
      integer(c_int) :: epifuse_default_memory
    end function
    function epifuse_transpose(tensor) bind(c)
      import
      type(epifuse_tensor), value :: tensor
      type(epifuse_tensor) :: epifuse_transpose
    end function
    function epifuse_per_row(tensor) bind(c)
      import
      type(epifuse_tensor), value :: tensor
      type(epifuse_tensor) :: epifuse_per_row
    end function
    function epifuse_source(x) bind(c)
      import
      type(epifuse_tensor), value :: x
      type(epifuse_stage) :: epifuse_source
    end function
    function epifuse_matmul(a, b) bind(c)
      import
      type(epifuse_tensor), value :: a, b
      type(epifuse_stage) :: epifuse_matmul
    end function
    function epifuse_bias(bias) bind(c)
      import
      type(epifuse_tensor), value :: bias
      type(epifuse_stage) :: epifuse_bias
    end function
    function epifuse_scale(source_scale, weight_scale) bind(c)
      import
      type(epifuse_tensor), value :: source_scale, weight_scale
      type(epifuse_stage) :: epifuse_scale
    end function
    function epifuse_quantize_mx(scales) bind(c)
      import
      type(epifuse_tensor), value :: scales
      type(epifuse_stage) :: epifuse_quantize_mx
    end function
    function epifuse_store(output) bind(c)
      import
      type(epifuse_tensor), value :: output
      type(epifuse_stage) :: epifuse_store
    end function
    function epifuse_dropout_backward(p, mask) bind(c)
      import
      type(epifuse_tensor), value :: p, mask
      type(epifuse_stage) :: epifuse_dropout_backward
    end function
    function epifuse_activation(f) bind(c)
      import
      type(epifuse_function), value :: f
      type(epifuse_stage) :: epifuse_activation
    end function
    function epifuse_backward(f, x) bind(c)
      import
      type(epifuse_function), value :: f
      type(epifuse_tensor), value :: x
      type(epifuse_stage) :: epifuse_backward
    end function
    function epifuse_backward_from_output(f, y) bind(c)
      import
      type(epifuse_function), value :: f
      type(epifuse_tensor), value :: y
      type(epifuse_stage) :: epifuse_backward_from_output
    end function
    function epifuse_with_derivative(f, derivative) bind(c)
      import
      type(epifuse_function), value :: f
      type(epifuse_tensor), value :: derivative
      type(epifuse_stage) :: epifuse_with_derivative
    end function
    function epifuse_map(function, context) bind(c)
      import
      type(c_funptr), value :: function
      type(c_ptr), value :: context
      type(epifuse_stage) :: epifuse_map
    end function
    function epifuse_dropout(p, seed, offset, options) bind(c)
      import
      type(epifuse_tensor), value :: p, seed, offset
      type(epifuse_dropout_options), intent(in), optional :: options
      type(epifuse_stage) :: epifuse_dropout
    end function
    subroutine epifuse_tuner_destroy(tuner) bind(c)
      import
      type(c_ptr), value :: tuner
    end subroutine
  end interface

  ! What the module epifuse wraps.
  interface
    function c_error_message() bind(c, name="epifuse_error_message")
      import
      type(c_ptr) :: c_error_message
    end function
    function c_number(value) bind(c, name="epifuse_number")
      import
      real(c_double), value :: value
      type(epifuse_tensor) :: c_number
    end function
    function c_integer(value) bind(c, name="epifuse_integer")
      import
      integer(c_int64_t), value :: value
      type(epifuse_tensor) :: c_integer
    end function
    function c_named(name) bind(c, name="epifuse_named")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(epifuse_function) :: c_named
    end function
    function c_binary(op, operand) bind(c, name="epifuse_binary")
      import
      character(kind=c_char), intent(in) :: op(*)
      type(epifuse_tensor), value :: operand
      type(epifuse_stage) :: c_binary
    end function
    function c_binary_activated(op, operand, f) bind(c, name="epifuse_binary_activated")
      import
      character(kind=c_char), intent(in) :: op(*)
      type(epifuse_tensor), value :: operand
      type(epifuse_function), value :: f
      type(epifuse_stage) :: c_binary_activated
    end function
    function c_select(condition, operand) bind(c, name="epifuse_select")
      import
      type(epifuse_tensor), value :: condition, operand
      type(epifuse_stage) :: c_select
    end function
    function c_select_activated(condition, operand, f) bind(c, name="epifuse_select_activated")
      import
      type(epifuse_tensor), value :: condition, operand
      type(epifuse_function), value :: f
      type(epifuse_stage) :: c_select_activated
    end function
    function c_sum(scale, zero_point) bind(c, name="epifuse_sum")
      import
      type(epifuse_tensor), value :: scale, zero_point
      type(epifuse_stage) :: c_sum
    end function
    function c_quantize(scale, zero_point) bind(c, name="epifuse_quantize")
      import
      type(epifuse_tensor), value :: scale, zero_point
      type(epifuse_stage) :: c_quantize
    end function
    function c_column_sums(sums, accumulate) bind(c, name="epifuse_column_sums")
      import
      type(epifuse_tensor), value :: sums
      logical(c_bool), value :: accumulate
      type(epifuse_stage) :: c_column_sums
    end function
    function c_layernorm(gamma, beta, epsilon, options) bind(c, name="epifuse_layernorm")
      import
      type(epifuse_tensor), value :: gamma, beta
      real(c_double), value :: epsilon
      type(epifuse_row_options), intent(in), optional :: options
      type(epifuse_stage) :: c_layernorm
    end function
    function c_rmsnorm(gamma, beta, epsilon, options) bind(c, name="epifuse_rmsnorm")
      import
      type(epifuse_tensor), value :: gamma, beta
      real(c_double), value :: epsilon
      type(epifuse_row_options), intent(in), optional :: options
      type(epifuse_stage) :: c_rmsnorm
    end function
    function c_normalize(gamma, beta, epsilon, options) bind(c, name="epifuse_normalize")
      import
      type(epifuse_tensor), value :: gamma, beta
      real(c_double), value :: epsilon
      type(epifuse_row_options), intent(in), optional :: options
      type(epifuse_stage) :: c_normalize
    end function
    function c_row_statistics(epsilon, options) bind(c, name="epifuse_row_statistics")
      import
      real(c_double), value :: epsilon
      type(epifuse_row_options), intent(in), optional :: options
      type(epifuse_stage) :: c_row_statistics
    end function
    function c_layernorm_backward(x, gamma, dgamma, dbeta, epsilon, options) &
        bind(c, name="epifuse_layernorm_backward")
      import
      type(epifuse_tensor), value :: x, gamma, dgamma, dbeta
      real(c_double), value :: epsilon
      type(epifuse_row_options), intent(in), optional :: options
      type(epifuse_stage) :: c_layernorm_backward
    end function
    function c_rmsnorm_backward(x, gamma, dgamma, dbeta, epsilon, options) &
        bind(c, name="epifuse_rmsnorm_backward")
      import
      type(epifuse_tensor), value :: x, gamma, dgamma, dbeta
      real(c_double), value :: epsilon
      type(epifuse_row_options), intent(in), optional :: options
      type(epifuse_stage) :: c_rmsnorm_backward
    end function
    function c_initialize() bind(c, name="epifuse_initialize")
      import
      integer(c_int) :: c_initialize
    end function
    function c_finalize() bind(c, name="epifuse_finalize")
      import
      integer(c_int) :: c_finalize
    end function
    function c_stream_create(stream) bind(c, name="epifuse_stream_create")
      import
      type(c_ptr), intent(out) :: stream
      integer(c_int) :: c_stream_create
    end function
    function c_stream_wrap(native, stream) bind(c, name="epifuse_stream_wrap")
      import
      type(c_ptr), value :: native
      type(c_ptr), intent(out) :: stream
      integer(c_int) :: c_stream_wrap
    end function
    function c_stream_destroy(stream) bind(c, name="epifuse_stream_destroy")
      import
      type(c_ptr), value :: stream
      integer(c_int) :: c_stream_destroy
    end function
    function c_synchronize(stream) bind(c, name="epifuse_synchronize")
      import
      type(c_ptr), value :: stream
      integer(c_int) :: c_synchronize
    end function
    function c_allocate(memory, bytes, data) bind(c, name="epifuse_allocate")
      import
      integer(c_int), value :: memory
      integer(c_size_t), value :: bytes
      type(c_ptr), intent(out) :: data
      integer(c_int) :: c_allocate
    end function
    function c_free(data) bind(c, name="epifuse_free")
      import
      type(c_ptr), value :: data
      integer(c_int) :: c_free
    end function
    function c_copy(to, to_memory, from, from_memory, bytes) bind(c, name="epifuse_copy")
      import
      type(c_ptr), value :: to, from
      integer(c_int), value :: to_memory, from_memory
      integer(c_size_t), value :: bytes
      integer(c_int) :: c_copy
    end function
    function c_tuner_create(tuner) bind(c, name="epifuse_tuner_create")
      import
      type(c_ptr), intent(out) :: tuner
      integer(c_int) :: c_tuner_create
    end function
    function c_tuner_load(tuner, path) bind(c, name="epifuse_tuner_load")
      import
      type(c_ptr), value :: tuner
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int) :: c_tuner_load
    end function
    function c_tuner_save(tuner, path) bind(c, name="epifuse_tuner_save")
      import
      type(c_ptr), value :: tuner
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int) :: c_tuner_save
    end function
    function c_run(pipeline, length, destination, options) bind(c, name="epifuse_run")
      import
      type(epifuse_stage), intent(in) :: pipeline(*)
      integer(c_size_t), value :: length
      type(epifuse_tensor), value :: destination
      type(epifuse_options), intent(in), optional :: options
      integer(c_int) :: c_run
    end function
    function c_explain(pipeline, length, destination, options, route) bind(c, name="epifuse_explain")
      import
      type(epifuse_stage), intent(in) :: pipeline(*)
      integer(c_size_t), value :: length
      type(epifuse_tensor), value :: destination
      type(epifuse_options), intent(in), optional :: options
      type(c_route), intent(out) :: route
      integer(c_int) :: c_explain
    end function
  end interface
end module
