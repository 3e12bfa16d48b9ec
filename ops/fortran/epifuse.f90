! epifuse for Fortran 2018. docs/bindings.md is its manual. The names are those of the C API; this module adds
! optional arguments, Fortran's strings, and stopping at an error unless the caller passes `status`.
module epifuse
  use, intrinsic :: iso_c_binding
  use epifuse_c
  implicit none
  private

  public :: EPIFUSE_SUCCESS, EPIFUSE_ERROR, EPIFUSE_NOT_INITIALIZED, EPIFUSE_MAX_RANK
  public :: EPIFUSE_F32, EPIFUSE_F64, EPIFUSE_F16, EPIFUSE_BF16, EPIFUSE_F8_E4M3, EPIFUSE_F8_E5M2, EPIFUSE_E8M0
  public :: EPIFUSE_S32, EPIFUSE_S8, EPIFUSE_U8, EPIFUSE_S64, EPIFUSE_HOST_MEMORY, EPIFUSE_DEVICE_MEMORY
  public :: EPIFUSE_OFFSET64, EPIFUSE_INDEX32, EPIFUSE_PATH_AUTOMATIC, EPIFUSE_PATH_KOKKOS, EPIFUSE_PATH_FAST
  public :: epifuse_tensor, epifuse_stage, epifuse_function, epifuse_options, epifuse_route
  public :: epifuse_dropout_options, epifuse_row_options
  public :: epifuse_none, epifuse_array, epifuse_number, epifuse_in, epifuse_transpose, epifuse_per_row
  public :: epifuse_source, epifuse_matmul, epifuse_named, epifuse_activation, epifuse_backward
  public :: epifuse_backward_from_output, epifuse_with_derivative, epifuse_map, epifuse_binary, epifuse_select
  public :: epifuse_bias, epifuse_scale, epifuse_sum, epifuse_quantize, epifuse_quantize_mx, epifuse_store
  public :: epifuse_column_sums, epifuse_dropout, epifuse_dropout_backward, epifuse_layernorm, epifuse_rmsnorm
  public :: epifuse_normalize, epifuse_row_statistics, epifuse_layernorm_backward, epifuse_rmsnorm_backward
  public :: epifuse_initialize, epifuse_finalize, epifuse_run, epifuse_explain, epifuse_error_message
  public :: epifuse_stream_create, epifuse_stream_wrap, epifuse_stream_destroy, epifuse_synchronize
  public :: epifuse_default_memory, epifuse_allocate, epifuse_free, epifuse_copy
  public :: epifuse_tuner_create, epifuse_tuner_load, epifuse_tuner_save, epifuse_tuner_destroy

  type :: epifuse_route
    integer :: path = EPIFUSE_PATH_AUTOMATIC
    character(:), allocatable :: reason, configuration, candidates
    integer(c_size_t) :: workspace_bytes = 0
  end type

  interface epifuse_number
    module procedure number_f32, number_f64, number_s32, number_s64
  end interface

contains

  type(epifuse_tensor) function number_f32(value)
    real(c_float), intent(in) :: value
    number_f32 = c_number(real(value, c_double))
  end function

  type(epifuse_tensor) function number_f64(value)
    real(c_double), intent(in) :: value
    number_f64 = c_number(value)
  end function

  type(epifuse_tensor) function number_s32(value)
    integer(c_int32_t), intent(in) :: value
    number_s32 = c_integer(int(value, c_int64_t))
  end function

  type(epifuse_tensor) function number_s64(value)
    integer(c_int64_t), intent(in) :: value
    number_s64 = c_integer(value)
  end function

  !> The same tensor, said to lie in that memory.
  type(epifuse_tensor) function epifuse_in(memory, tensor)
    integer(c_int), intent(in) :: memory
    type(epifuse_tensor), intent(in) :: tensor
    epifuse_in = tensor
    epifuse_in%memory = memory
  end function

  type(epifuse_function) function epifuse_named(name, alpha, beta) result(f)
    character(*), intent(in) :: name
    real(c_double), intent(in), optional :: alpha, beta
    f = c_named(to_c(name))
    if (present(alpha)) f%alpha = alpha
    if (present(beta)) f%beta = beta
  end function

  type(epifuse_stage) function epifuse_binary(op, operand, f) result(stage)
    character(*), intent(in) :: op
    type(epifuse_tensor), intent(in) :: operand
    type(epifuse_function), intent(in), optional :: f
    if (present(f)) then
      stage = c_binary_activated(to_c(op), operand, f)
    else
      stage = c_binary(to_c(op), operand)
    end if
  end function

  type(epifuse_stage) function epifuse_select(condition, operand, f) result(stage)
    type(epifuse_tensor), intent(in) :: condition, operand
    type(epifuse_function), intent(in), optional :: f
    if (present(f)) then
      stage = c_select_activated(condition, operand, f)
    else
      stage = c_select(condition, operand)
    end if
  end function

  type(epifuse_stage) function epifuse_sum(scale, zero_point) result(stage)
    type(epifuse_tensor), intent(in), optional :: scale, zero_point
    stage = c_sum(given(scale, epifuse_number(1)), given(zero_point, epifuse_number(0)))
  end function

  type(epifuse_stage) function epifuse_quantize(scale, zero_point) result(stage)
    type(epifuse_tensor), intent(in) :: scale
    type(epifuse_tensor), intent(in), optional :: zero_point
    stage = c_quantize(scale, given(zero_point, epifuse_number(0)))
  end function

  type(epifuse_stage) function epifuse_column_sums(sums, accumulate) result(stage)
    type(epifuse_tensor), intent(in) :: sums
    logical, intent(in), optional :: accumulate
    logical(c_bool) :: adds
    adds = .false.
    if (present(accumulate)) adds = accumulate
    stage = c_column_sums(sums, adds)
  end function

  type(epifuse_stage) function epifuse_layernorm(gamma, beta, epsilon, options) result(stage)
    type(epifuse_tensor), intent(in), optional :: gamma, beta
    real(c_double), intent(in), optional :: epsilon
    type(epifuse_row_options), intent(in), optional :: options
    stage = c_layernorm(given(gamma), given(beta), given_epsilon(epsilon), options)
  end function

  type(epifuse_stage) function epifuse_rmsnorm(gamma, beta, epsilon, options) result(stage)
    type(epifuse_tensor), intent(in), optional :: gamma, beta
    real(c_double), intent(in), optional :: epsilon
    type(epifuse_row_options), intent(in), optional :: options
    stage = c_rmsnorm(given(gamma), given(beta), given_epsilon(epsilon), options)
  end function

  type(epifuse_stage) function epifuse_normalize(gamma, beta, epsilon, options) result(stage)
    type(epifuse_tensor), intent(in), optional :: gamma, beta
    real(c_double), intent(in), optional :: epsilon
    type(epifuse_row_options), intent(in) :: options
    stage = c_normalize(given(gamma), given(beta), given_epsilon(epsilon), options)
  end function

  type(epifuse_stage) function epifuse_row_statistics(epsilon, options) result(stage)
    real(c_double), intent(in), optional :: epsilon
    type(epifuse_row_options), intent(in) :: options
    stage = c_row_statistics(given_epsilon(epsilon), options)
  end function

  type(epifuse_stage) function epifuse_layernorm_backward(x, gamma, dgamma, dbeta, epsilon, options) &
      result(stage)
    type(epifuse_tensor), intent(in) :: x
    type(epifuse_tensor), intent(in), optional :: gamma, dgamma, dbeta
    real(c_double), intent(in), optional :: epsilon
    type(epifuse_row_options), intent(in) :: options
    stage = c_layernorm_backward(x, given(gamma), given(dgamma), given(dbeta), given_epsilon(epsilon), options)
  end function

  type(epifuse_stage) function epifuse_rmsnorm_backward(x, gamma, dgamma, dbeta, epsilon, options) &
      result(stage)
    type(epifuse_tensor), intent(in) :: x
    type(epifuse_tensor), intent(in), optional :: gamma, dgamma, dbeta
    real(c_double), intent(in), optional :: epsilon
    type(epifuse_row_options), intent(in) :: options
    stage = c_rmsnorm_backward(x, given(gamma), given(dgamma), given(dbeta), given_epsilon(epsilon), options)
  end function

  subroutine epifuse_run(pipeline, destination, options, status)
    type(epifuse_stage), intent(in), contiguous :: pipeline(:)
    type(epifuse_tensor), intent(in), optional :: destination
    type(epifuse_options), intent(in), optional :: options
    integer, intent(out), optional :: status
    call report(c_run(pipeline, size(pipeline, kind=c_size_t), given(destination), options), status)
  end subroutine

  subroutine epifuse_explain(pipeline, destination, options, route, status)
    type(epifuse_stage), intent(in), contiguous :: pipeline(:)
    type(epifuse_tensor), intent(in), optional :: destination
    type(epifuse_options), intent(in), optional :: options
    type(epifuse_route), intent(out) :: route
    integer, intent(out), optional :: status
    type(c_route) :: found
    integer(c_int) :: code
    code = c_explain(pipeline, size(pipeline, kind=c_size_t), given(destination), options, found)
    call report(code, status)
    if (code /= EPIFUSE_SUCCESS) return
    route%path = found%path
    route%workspace_bytes = found%workspace_bytes
    call from_c(found%reason, route%reason)
    call from_c(found%configuration, route%configuration)
    call from_c(found%candidates, route%candidates)
  end subroutine

  subroutine epifuse_initialize(status)
    integer, intent(out), optional :: status
    call report(c_initialize(), status)
  end subroutine

  subroutine epifuse_finalize(status)
    integer, intent(out), optional :: status
    call report(c_finalize(), status)
  end subroutine

  subroutine epifuse_stream_create(stream, status)
    type(c_ptr), intent(out) :: stream
    integer, intent(out), optional :: status
    call report(c_stream_create(stream), status)
  end subroutine

  subroutine epifuse_stream_wrap(native, stream, status)
    type(c_ptr), intent(in) :: native
    type(c_ptr), intent(out) :: stream
    integer, intent(out), optional :: status
    call report(c_stream_wrap(native, stream), status)
  end subroutine

  subroutine epifuse_stream_destroy(stream, status)
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: status
    call report(c_stream_destroy(stream), status)
  end subroutine

  subroutine epifuse_synchronize(stream, status)
    type(c_ptr), intent(in), optional :: stream
    integer, intent(out), optional :: status
    type(c_ptr) :: chosen
    chosen = c_null_ptr
    if (present(stream)) chosen = stream
    call report(c_synchronize(chosen), status)
  end subroutine

  subroutine epifuse_allocate(memory, bytes, data, status)
    integer(c_int), intent(in) :: memory
    integer(c_size_t), intent(in) :: bytes
    type(c_ptr), intent(out) :: data
    integer, intent(out), optional :: status
    call report(c_allocate(memory, bytes, data), status)
  end subroutine

  subroutine epifuse_free(data, status)
    type(c_ptr), intent(in) :: data
    integer, intent(out), optional :: status
    call report(c_free(data), status)
  end subroutine

  subroutine epifuse_copy(to, to_memory, from, from_memory, bytes, status)
    type(c_ptr), value :: to, from
    integer(c_int), intent(in) :: to_memory, from_memory
    integer(c_size_t), intent(in) :: bytes
    integer, intent(out), optional :: status
    call report(c_copy(to, to_memory, from, from_memory, bytes), status)
  end subroutine

  subroutine epifuse_tuner_create(tuner, status)
    type(c_ptr), intent(out) :: tuner
    integer, intent(out), optional :: status
    call report(c_tuner_create(tuner), status)
  end subroutine

  subroutine epifuse_tuner_load(tuner, path, status)
    type(c_ptr), intent(in) :: tuner
    character(*), intent(in) :: path
    integer, intent(out), optional :: status
    call report(c_tuner_load(tuner, to_c(path)), status)
  end subroutine

  subroutine epifuse_tuner_save(tuner, path, status)
    type(c_ptr), intent(in) :: tuner
    character(*), intent(in) :: path
    integer, intent(out), optional :: status
    call report(c_tuner_save(tuner, to_c(path)), status)
  end subroutine

  function epifuse_error_message() result(text)
    character(:), allocatable :: text
    call from_c(c_error_message(), text)
  end function

  subroutine report(code, status)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: status
    character(:), allocatable :: text
    if (present(status)) then
      status = code
    else if (code /= EPIFUSE_SUCCESS) then
      call from_c(c_error_message(), text)
      error stop text
    end if
  end subroutine

  !> The tensor if it is present, else `otherwise`, else none.
  type(epifuse_tensor) function given(tensor, otherwise)
    type(epifuse_tensor), intent(in), optional :: tensor, otherwise
    if (present(tensor)) then
      given = tensor
    else if (present(otherwise)) then
      given = otherwise
    else
      given = epifuse_none
    end if
  end function

  real(c_double) function given_epsilon(epsilon)
    real(c_double), intent(in), optional :: epsilon
    given_epsilon = 1e-5_c_double
    if (present(epsilon)) given_epsilon = epsilon
  end function

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1) :: to_c
    to_c = trim(text)//c_null_char
  end function

  !> A subroutine, since gfortran keeps the length of a function's allocatable string in a variable that
  !> threads share.
  subroutine from_c(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: length
    call c_f_pointer(address, letters, [huge(length)])
    length = 0
    do while (letters(length + 1) /= c_null_char)
      length = length + 1
    end do
    allocate (character(length) :: text)
    text = transfer(letters(:length), text)
  end subroutine
end module
