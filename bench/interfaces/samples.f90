! The Fortran side of samples.h. The benchmark's memory becomes native arrays, which each call describes anew.
module epifuse_bench_samples
  use, intrinsic :: iso_c_binding
  use epifuse
  implicit none
  private
  public :: run_sample_in_fortran, sample_call

  enum, bind(c)
    enumerator :: sample_bias_gelu, sample_layernorm, sample_gemm_layernorm
  end enum

  type, bind(c) :: sample_call
    type(c_ptr) :: x, w, bias, skip, gamma, beta, y
    integer(c_int64_t) :: rows, columns, depth
    real(c_double) :: epsilon
    integer(c_int) :: sample, memory
    logical(c_bool) :: row_major
  end type

contains

  integer(c_int) function run_sample_in_fortran(c, options) result(status) bind(c)
    type(sample_call), intent(in) :: c
    type(epifuse_options), intent(in) :: options
    type(epifuse_tensor) :: x, y
    x = matrix(c%x, c%rows, c%depth)
    y = matrix(c%y, c%rows, c%columns)
    select case (c%sample)
    case (sample_bias_gelu)
      call epifuse_run([epifuse_source(x), epifuse_bias(vector(c%bias)), &
                        epifuse_activation(epifuse_named("gelu_tanh"))], y, options, status)
    case (sample_layernorm)
      call epifuse_run([epifuse_source(x), norm()], y, options, status)
    case default
      call epifuse_run([epifuse_matmul(x, matrix(c%w, c%depth, c%columns)), epifuse_bias(vector(c%bias)), &
                        epifuse_activation(epifuse_named("relu")), &
                        epifuse_binary("add", matrix(c%skip, c%rows, c%columns)), norm()], y, options, status)
    end select

  contains

    type(epifuse_tensor) function matrix(address, rows, columns)
      type(c_ptr), intent(in) :: address
      integer(c_int64_t), intent(in) :: rows, columns
      real(c_float), pointer :: array(:, :)
      call c_f_pointer(address, array, merge([columns, rows], [rows, columns], logical(c%row_major)))
      matrix = epifuse_in(c%memory, epifuse_array(array))
      if (c%row_major) matrix = epifuse_transpose(matrix)
    end function

    type(epifuse_tensor) function vector(address)
      type(c_ptr), intent(in) :: address
      real(c_float), pointer :: array(:)
      call c_f_pointer(address, array, [c%columns])
      vector = epifuse_in(c%memory, epifuse_array(array))
    end function

    type(epifuse_stage) function norm()
      norm = epifuse_layernorm(vector(c%gamma), vector(c%beta), c%epsilon)
    end function
  end function
end module
